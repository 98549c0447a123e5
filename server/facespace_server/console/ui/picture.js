/** A photo or a video, with boxes around its faces. */

import { h } from "../core/dom.js";
import { face } from "./faces.js";

/** @import { Child } from "../core/dom.js" */
/** @typedef {{width: number, height: number}} Size */
/**
 * @typedef {object} Mark
 * @property {Api.Box} box
 * @property {Child} [text]
 * @property {"good" | "warning" | "plain"} [tone]
 * @property {() => void} [onclick]
 */

/**
 * @param {Blob} file
 * @returns {Promise<HTMLImageElement | null>} Null for a format that only the server can read.
 */
export function loadImage(file) {
  const image = h("img", { src: URL.createObjectURL(file), alt: "" });
  return new Promise((resolve) => {
    image.onload = () => resolve(image);
    image.onerror = () => resolve(null);
  }).finally(() => URL.revokeObjectURL(image.src));
}

/**
 * @param {HTMLImageElement | null} image
 * @param {Mark[]} marks
 */
export function markedPhoto(image, marks) {
  const size = image
    ? { width: image.naturalWidth, height: image.naturalHeight }
    : sizeAround(marks.map((mark) => mark.box));
  const standIn = h("p.unshown", "This browser cannot show this kind of photo.");
  const { element, draw } = stage(image ?? standIn);
  draw(size, marks);
  return element;
}

/** @param {HTMLElement} picture */
export function stage(picture) {
  const layer = h("div");
  const frame = h("div.frame", picture, layer);
  /**
   * @param {Size} size In the pixels that boxes are given in.
   * @param {Mark[]} marks
   */
  function draw(size, marks) {
    frame.style.setProperty("--aspect", `${size.width / size.height}`);
    layer.replaceChildren(...marks.map((mark) => drawMark(mark, size)));
  }
  return { element: h("div.stage", frame), draw };
}

/**
 * @param {Mark} mark
 * @param {Size} size
 */
function drawMark({ box, text, tone = "plain", onclick }, { width, height }) {
  const label = text && h("span", text);
  const mark = onclick
    ? h(`button.mark.${tone}`, { type: "button", onclick }, label)
    : h(`div.mark.${tone}`, label);
  mark.classList.toggle("low", box.y + box.height > 0.92 * height);
  Object.assign(mark.style, {
    left: `${(100 * box.x) / width}%`,
    top: `${(100 * box.y) / height}%`,
    width: `${(100 * box.width) / width}%`,
    height: `${(100 * box.height) / height}%`,
  });
  return mark;
}

/**
 * A guess at the size of a photo that cannot be shown, so that its boxes can be.
 * @param {Api.Box[]} boxes
 */
function sizeAround(boxes) {
  return {
    width: Math.max(400, ...boxes.map((box) => box.x + 2 * box.width)),
    height: Math.max(300, ...boxes.map((box) => box.y + 2 * box.height)),
  };
}

const CUT_OUT_SIDE = 240;
const CUT_OUT_MARGIN = 1.5;

/**
 * A square from a picture: around the face in `box`, or else its middle.
 * @param {HTMLImageElement | HTMLCanvasElement | null} picture
 * @param {Api.Box | null} [box]
 */
export function cutOut(picture, box) {
  if (!picture) return face();
  const [width, height] =
    picture instanceof HTMLImageElement
      ? [picture.naturalWidth, picture.naturalHeight]
      : [picture.width, picture.height];
  const around = box ?? { x: 0, y: 0, width, height };
  const side = Math.min(width, height, CUT_OUT_MARGIN * Math.max(around.width, around.height));
  const left = Math.max(0, Math.min(width - side, around.x + (around.width - side) / 2));
  const top = Math.max(0, Math.min(height - side, around.y + (around.height - side) / 2));
  const canvas = h("canvas", { width: CUT_OUT_SIDE, height: CUT_OUT_SIDE });
  const context = canvas.getContext("2d");
  if (context) context.imageSmoothingQuality = "high";
  context?.drawImage(picture, left, top, side, side, 0, 0, CUT_OUT_SIDE, CUT_OUT_SIDE);
  return face(canvas);
}
