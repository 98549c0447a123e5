/** Returns to where a screen was left, though its content comes later than a browser expects. */

import { afterPause } from "../core/timing.js";

let savedTop = 0;

/** Follows the page as it grows, until it is long enough or the reader takes over. */
const restorer = new ResizeObserver(() => {
  scrollTo({ top: savedTop });
  if (scrollY >= savedTop - 1) restorer.disconnect();
});

export function rememberScrolling() {
  history.scrollRestoration = "manual";
  addEventListener("scroll", afterPause(save));
  addEventListener("click", save, { capture: true });
  // Not on `hashchange`: by then a pending `save` may have written the last screen's position.
  addEventListener("popstate", recall);
  recall();
  for (const input of ["keydown", "pointerdown", "wheel"]) {
    addEventListener(input, () => restorer.disconnect(), { capture: true });
  }
}

/** For each screen that opens. A new one starts at its top. */
export function restoreScrolling() {
  restorer.disconnect();
  scrollTo({ top: 0 });
  if (savedTop) restorer.observe(document.body);
}

function save() {
  history.replaceState({ scrollY }, "");
}

function recall() {
  savedTop = history.state?.scrollY ?? 0;
}
