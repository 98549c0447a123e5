/** Small pictures of faces, and what is said of their quality. */

import { call } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { may } from "../core/session.js";
import { capitalised, listed } from "../core/words.js";
import { badge } from "./controls.js";
import { icon } from "./icons.js";

const THUMBNAILS_PER_CALL = 30;
const GOOD_SCORE = 0.7;

/** @typedef {{frame: HTMLElement, sampleId: number}} Wanted */
/** @type {Map<string, Wanted[]>} By gallery. */
const wanted = new Map();

/** @param {Node | null} [picture] Without one it shows an outline. */
export function face(picture) {
  return h("span.face", picture ?? icon("person"));
}

/** @param {string} base64 */
export function jpeg(base64) {
  return h("img", { src: `data:image/jpeg;base64,${base64}`, alt: "" });
}

/**
 * A stored face. Those that are asked for together are fetched together.
 * @param {string} gallery
 * @param {number} sampleId
 */
export function sampleFace(gallery, sampleId) {
  const frame = face();
  if (!may("manage")) return frame;
  if (!wanted.size) setTimeout(fetchWanted);
  wanted.set(gallery, [...(wanted.get(gallery) ?? []), { frame, sampleId }]);
  frame.ariaBusy = "true";
  return frame;
}

function fetchWanted() {
  for (const [gallery, all] of wanted) {
    while (all.length) fetchInto(gallery, all.splice(0, THUMBNAILS_PER_CALL));
  }
  wanted.clear();
}

/**
 * @param {string} gallery
 * @param {Wanted[]} frames
 */
async function fetchInto(gallery, frames) {
  const request = { gallery, sample_ids: frames.map((each) => each.sampleId) };
  // If this fails the outlines stay, beside names that are still right.
  const reply = await call("ListThumbnails", request).catch(() => null);
  for (const { frame, sampleId } of frames) {
    const thumbnail = reply?.thumbnails.find((each) => each.sample_id === sampleId);
    if (thumbnail) fill(frame, jpeg(thumbnail.jpeg));
    frame.ariaBusy = null;
  }
}

/**
 * A photo of someone, for where only their name is known.
 * @param {string} gallery
 * @param {string} subject
 * @param {number} [otherThan] A sample that will not do.
 */
export function personFace(gallery, subject, otherThan) {
  const frame = face();
  call("ListSamples", { gallery, subject, page_size: 2 })
    .then(({ samples }) => samples.find((sample) => sample.id !== otherThan))
    .then((sample) => sample && frame.replaceWith(sampleFace(gallery, sample.id)))
    .catch(() => {});
  return frame;
}

/** @type {Record<string, string>} */
const PROBLEMS = {
  small: "too small",
  dark: "too dark",
  turned: "turned away",
  covered: "partly covered",
};

/**
 * Such as "blurred and too dark".
 * @param {Api.Quality} quality
 */
export function problemsOf(quality) {
  return listed(quality.problems.map((problem) => PROBLEMS[problem] ?? problem));
}

/** @param {Api.Quality | null | undefined} quality */
export function qualityBadge(quality) {
  if (!quality) return null;
  if (!quality.usable) return badge(capitalised(problemsOf(quality)), "bad");
  return quality.score >= GOOD_SCORE ? badge("Good quality", "good") : badge("Fair quality");
}
