/** A short word on what has just been done. */

import { byId, fill, h } from "../core/dom.js";
import { icon } from "./icons.js";

/** @import { Child } from "../core/dom.js" */

/**
 * @param {Child} message
 * @param {"done" | "warning"} [tone]
 */
export function toast(message, tone = "done") {
  const note = h("p.toast", icon(tone), h("span", message));
  fill(byId("toasts"), note);
  setTimeout(() => note.remove(), tone === "done" ? 5000 : 12_000);
}
