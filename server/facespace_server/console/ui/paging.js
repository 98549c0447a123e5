/** A list that grows as the reader scrolls. */

import { h } from "../core/dom.js";
import { button } from "./controls.js";

/** @import { Pages } from "../core/pages.js" */

/**
 * Fills `list` with the first page, and then with each next one as its end comes near.
 * @template T
 * @param {HTMLElement} list
 * @param {Pages<T>} pages
 * @param {(item: T) => Node} draw
 * @returns {Promise<HTMLElement | null>} Null if there is nothing at all.
 */
export async function paged(list, pages, draw) {
  let token = "";
  // The button is for the keyboard, and for trying again if a page fails to come.
  const more = button("Show more", addPage);
  const footer = h("div.row.centre", more);
  const watcher = new IntersectionObserver(([end]) => end.isIntersecting && more.click(), {
    rootMargin: "600px",
  });

  async function addPage() {
    watcher.disconnect();
    const { items, next } = await pages(token);
    list.append(...items.map(draw));
    token = next;
    if (next) watcher.observe(more);
    else footer.remove();
  }

  const whole = h("div.stack", list, footer);
  await addPage();
  return list.hasChildNodes() ? whole : null;
}
