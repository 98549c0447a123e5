/** Long lists, a page at a time, from the server or from memory. */

import { call } from "./api.js";

/** @import { CallName } from "./api.js" */
/**
 * @template T
 * @typedef {(token: string) => Promise<{items: T[], next: string}>} Pages
 *   The first page's token is empty, and so is the one after the last page.
 */

/**
 * The pages of a call that lists something.
 * @template {CallName} Name
 * @template T
 * @param {Name} name
 * @param {Api.Calls[Name]["request"]} request
 * @param {(reply: Api.Calls[Name]["reply"]) => T[] | Promise<T[]>} itemsOf
 * @returns {Pages<T>}
 */
export function listing(name, request, itemsOf) {
  return async (page_token) => {
    const reply = await call(name, { ...request, page_token });
    const next = "next_page_token" in reply ? reply.next_page_token : "";
    return { items: await itemsOf(reply), next };
  };
}

/**
 * @template T
 * @param {T[]} items
 * @param {number} size
 * @returns {Pages<T>}
 */
export function pagesOf(items, size) {
  return async (token) => {
    const end = Number(token) + size;
    return { items: items.slice(Number(token), end), next: end < items.length ? `${end}` : "" };
  };
}

/**
 * @template T
 * @param {Pages<T>} pages
 */
export async function everything(pages) {
  let page = await pages("");
  const items = [...page.items];
  while (page.next) {
    page = await pages(page.next);
    items.push(...page.items);
  }
  return items;
}
