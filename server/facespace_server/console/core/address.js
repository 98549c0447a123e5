/** The address says what is shown, as in `#/people?search=ada`, so that it survives a reload. */

/** @typedef {Record<string, string | number | undefined>} Parameters */

export function currentAddress() {
  const [, path = "", query = ""] = location.hash.match(/^#\/([^?]*)\??(.*)/) ?? [];
  return { path, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * A link to a screen, in the same gallery unless the parameters name another.
 * @param {string} path
 * @param {Parameters} [parameters] Those that are empty are left out.
 */
export function href(path, parameters = {}) {
  const all = { gallery: currentAddress().parameters.gallery, ...parameters };
  const given = Object.entries(all).filter(([, value]) => value);
  const query = new URLSearchParams(given.map(([name, value]) => [name, `${value}`]));
  return `#/${path}${given.length ? `?${query}` : ""}`;
}

/**
 * Show another screen.
 * @param {string} path
 * @param {Parameters} [parameters]
 */
export function go(path, parameters) {
  location.assign(href(path, parameters));
}

/**
 * Show another screen in place of this one, which the back button then skips.
 * @param {string} path
 * @param {Parameters} [parameters]
 */
export function redirect(path, parameters) {
  location.replace(href(path, parameters));
}

/**
 * Note in the address what the screen is already showing.
 * @param {Parameters} changes
 */
export function remember(changes) {
  const { path, parameters } = currentAddress();
  history.replaceState(history.state, "", href(path, { ...parameters, ...changes }));
}

/** @param {string} name */
export function personHref(name) {
  return href("people/person", { name });
}
