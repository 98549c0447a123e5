/** Long lists, which grow as the reader scrolls. */

import { fill, h } from "../core/dom.js";
import { button } from "./controls.js";

/**
 * Fills `list` with the first of `pages`, and then with each next one as its end comes near.
 * @template T
 * @param {HTMLElement} list
 * @param {AsyncIterator<T[]> | Iterator<T[]>} pages
 * @param {(item: T) => Node} draw
 * @returns {Promise<HTMLElement | null>} Null if there is nothing at all.
 */
export async function paged(list, pages, draw) {
  let next = await pages.next();
  if (next.done || !next.value.length) return null;
  const more = button("Show more", addPage);
  const footer = h("div.row.centre");
  const watcher = new IntersectionObserver(([end]) => end.isIntersecting && more.click(), {
    rootMargin: "600px",
  });

  /** One page is fetched ahead, to know whether there is more. */
  async function addPage() {
    watcher.disconnect();
    const items = next.value;
    next = await pages.next();
    list.append(...items.map(draw));
    if (next.done || !next.value.length) return footer.remove();
    if (!more.parentNode) fill(footer, more);
    watcher.observe(more);
  }

  const whole = h("div.stack", list, footer);
  await addPage();
  return whole;
}

/**
 * @template T
 * @param {T[]} items
 * @param {number} size
 */
export function* pagesOf(items, size) {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

/**
 * Every page of a listing.
 * @template {{next_page_token: string}} Reply
 * @template T
 * @param {(token: string) => Promise<Reply>} fetchPage
 * @param {(reply: Reply) => T[]} itemsOf
 */
export async function* pagesFrom(fetchPage, itemsOf) {
  let token = "";
  do {
    const reply = await fetchPage(token);
    yield itemsOf(reply);
    token = reply.next_page_token;
  } while (token);
}
