/** The one way to show that something is loading, is empty, or has failed. */

import { fill, h, prose } from "../core/dom.js";
import { icon } from "./icons.js";

/** @import { Child } from "../core/dom.js" */
/** @import { IconName } from "./icons.js" */

/** @type {WeakMap<Element, symbol>} */
const latestRequest = new WeakMap();

/**
 * Fill `place` with what `make` gives, or with its error and a way to try again. What is there
 * stays until then. If this is called again meanwhile, the later call wins.
 * @param {HTMLElement} place
 * @param {() => Promise<Child>} make
 * @param {string} [waiting] What to say while a long wait lasts.
 */
export async function show(place, make, waiting) {
  const request = Symbol();
  latestRequest.set(place, request);
  place.ariaBusy = "true";
  if (!place.firstChild || place.querySelector(":scope > .failed")) fill(place, loading(waiting));
  const content = await make().catch((error) => failed(error, () => show(place, make, waiting)));
  if (latestRequest.get(place) !== request) return;
  place.ariaBusy = null;
  fill(place, content);
}

/**
 * An element that fills itself, as `show` does.
 * @param {() => Promise<Child>} make
 * @param {string} [waiting]
 */
export function later(make, waiting) {
  const place = h("div.stack");
  show(place, make, waiting);
  return place;
}

function loading(text = "Loading…") {
  return h("div.state.loading", { role: "status" }, h("span.spinner"), h("p", text));
}

/**
 * @param {IconName} picture
 * @param {Child} title
 * @param {Child} text
 * @param {Child[]} actions
 */
export function empty(picture, title, text, ...actions) {
  return h("div.state", icon(picture), h("h2", title), h("p", text), h("div.row", actions));
}

/**
 * @param {unknown} error
 * @param {() => void} retry
 */
export function failed(error, retry) {
  const again = h("button.button.retry", { type: "button", onclick: retry }, "Try again");
  const state = empty("warning", "That did not work", messageOf(error), again);
  state.classList.add("failed");
  state.role = "alert";
  return state;
}

/** Load again whatever has failed to. */
export function retryFailed() {
  for (const button of document.querySelectorAll("button.retry")) {
    /** @type {HTMLElement} */ (button).click();
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  // These are faults of the console, which the browser's log should show.
  if (error instanceof TypeError || error instanceof ReferenceError) console.error(error);
  return prose(error instanceof Error ? error.message : `${error}`);
}

/**
 * A remark that stays on the page.
 * @param {"info" | "warning" | "done"} tone
 * @param {Child[]} content
 */
export function notice(tone, ...content) {
  return h(`div.notice.${tone}`, icon(tone), h("div", ...content));
}
