/** A face as the model rebuilds it, from more and more of its components. */

import { call } from "../core/api.js";
import { h } from "../core/dom.js";
import { asImage } from "../core/files.js";
import { button } from "../ui/controls.js";
import { openDialog } from "../ui/dialog.js";
import { later } from "../ui/states.js";

const STEPS = 7;

/**
 * @param {string} gallery
 * @param {File} file
 * @param {Api.Box | null} box
 */
export function showReconstruction(gallery, file, box) {
  const text =
    "The model can draw any face as the average one, plus some patterns that it has learnt. " +
    "The number of patterns is the rank. As it rises, the drawing comes nearer to the photo.";
  openDialog("How the model sees this face", (close) =>
    h(
      "div.stack.wide",
      h("p.faint", text),
      later(() => risingRanks(gallery, file, box), "Drawing…"),
      h("div.row.buttons", button("Close", close)),
    ),
  );
}

/**
 * @param {string} gallery
 * @param {File} file
 * @param {Api.Box | null} box
 */
async function risingRanks(gallery, file, box) {
  const image = await asImage(file, box);
  const full = await call("Reconstruct", { gallery, image });
  const lower = await Promise.all(
    lowerRanks(full.rank).map((rank) => call("Reconstruct", { gallery, image, rank })),
  );
  const shape = full.array?.shape ?? [];
  const residual = floats(full.residual);
  const original = floats(full.array).map((value, index) => value + residual[index]);
  return h(
    "div.filmstrip",
    [...lower, full].map(({ array, rank }) =>
      figure(floats(array), shape, `Rank ${rank.join(" × ")}`),
    ),
    figure(original, shape, "The photo"),
  );
}

/**
 * From 1 up to the model's own, in even ratios.
 * @param {number[]} full A size for each mode.
 */
function lowerRanks(full) {
  const ranks = Array.from({ length: STEPS }, (_, step) =>
    full.map((size) => Math.round(size ** (step / (STEPS - 1)))),
  );
  return ranks.slice(0, -1).filter((rank, step) => `${rank}` !== `${ranks[step + 1]}`);
}

/** @param {Api.Array | null} array Of float32. */
function floats(array) {
  const bytes = Uint8Array.from(atob(array?.data ?? ""), (letter) => letter.charCodeAt(0));
  return new Float32Array(bytes.buffer);
}

/**
 * @param {Float32Array} values From 0 to 255.
 * @param {number[]} shape
 * @param {string} caption
 */
function figure(values, [height, width, channels = 1], caption) {
  const pixels = new ImageData(width, height);
  for (let place = 0; place < width * height; place++) {
    const [red, green = red, blue = red] = values.subarray(
      place * channels,
      (place + 1) * channels,
    );
    pixels.data.set([red, green, blue, 255], 4 * place);
  }
  const canvas = h("canvas", { width, height });
  canvas.getContext("2d")?.putImageData(pixels, 0, 0);
  return h("figure", canvas, h("figcaption", caption));
}
