/** Returns to where a screen was left, though its content comes later than a browser expects. */

import { afterPause } from "../core/timing.js";

const PATIENCE_MS = 2000;

export function rememberScrolling() {
  history.scrollRestoration = "manual";
  const note = () => history.replaceState({ scrollY }, "");
  addEventListener("scroll", afterPause(note));
  addEventListener("click", note, { capture: true });
}

/**
 * @param {number} top
 * @param {AbortSignal} signal Gives up.
 */
export function scrollBackTo(top, signal) {
  const watcher = new ResizeObserver(() => {
    scrollTo({ top });
    if (scrollY >= top - 1) watcher.disconnect();
  });
  watcher.observe(document.body);
  signal.addEventListener("abort", () => watcher.disconnect());
  setTimeout(() => watcher.disconnect(), PATIENCE_MS);
}
