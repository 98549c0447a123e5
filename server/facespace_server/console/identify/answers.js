/** What is said of a face that has been searched for. */

import { personHref } from "../core/address.js";
import { h, named } from "../core/dom.js";
import { may } from "../core/session.js";
import { problemsOf } from "../ui/faces.js";

/** @typedef {Api.Identification | Api.Visit} Answer */

export const SOURCE_LABEL = "Console"; // What its sightings are listed under.

/** @param {Answer} answer */
export function headline({ outcome, subject }) {
  if (subject) return named(subject);
  return outcome === "ambiguous" ? "Not sure" : "Unknown";
}

/**
 * @param {Answer} answer
 * @returns {"good" | "warning"}
 */
export function toneOf({ subject }) {
  return subject ? "good" : "warning";
}

/**
 * A name, as a link for a key that may see the person.
 * @param {string} name
 */
export function personLink(name) {
  return may("manage") ? h("a", { href: personHref(name) }, named(name)) : named(name);
}

/**
 * Why a face has no name. A key that only identifies is shown no candidates.
 * @param {Answer} answer
 */
export function whyUnknown({ outcome, quality, candidates: [nearest, second], threshold }) {
  if (quality && !quality.usable) {
    return `The picture is too poor to be sure: ${problemsOf(quality)}. ${quality.advice}`;
  }
  if (outcome === "ambiguous") {
    if (!second) return "Two enrolled people look too much like this face to choose between.";
    const [one, other] = [personLink(nearest.subject), personLink(second.subject)];
    return ["It could be ", one, " or ", other, ": they are too alike to choose between."];
  }
  if (nearest?.distance <= threshold) {
    return ["Another face in this photo looks more like ", personLink(nearest.subject), "."];
  }
  return "Nobody who is enrolled looks enough like this face.";
}

/**
 * How near a face comes to a match. The mark in the middle is the threshold.
 * @param {number} distance
 * @param {number} threshold
 */
export function likeness(distance, threshold) {
  const isEnough = distance <= threshold;
  const share = Math.max(0.03, Math.min(1, 1 - distance / (2 * threshold) || 0));
  const [found, needed] = [distance, threshold].map((each) => each.toPrecision(3));
  const figures = `Distance ${found}; a match needs ${needed} or less`;
  const bar = h(isEnough ? "span.likeness.good" : "span.likeness", {
    role: "img",
    "aria-label": figures,
    title: figures,
  });
  bar.style.setProperty("--share", `${100 * share}%`);
  return bar;
}
