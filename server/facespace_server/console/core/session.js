/** Who is signed in. The key is kept in this tab alone, and goes when the tab is closed. */

/** @typedef {Api.Key["scopes"][number]} Scope */

const STORED_KEY = "facespace.key";

/** @type {Api.Key} */
export let ownKey;

/** @param {Api.Key} key */
export function setOwnKey(key) {
  ownKey = key;
}

/** @param {Scope[]} scopes */
export function may(...scopes) {
  return ownKey.scopes.includes("admin") || scopes.every((scope) => ownKey.scopes.includes(scope));
}

/** An admin of some galleries cannot reach keys, nor backups. */
export function ownsServer() {
  return may("admin") && !ownKey.galleries.length;
}

export function keptKey() {
  return sessionStorage.getItem(STORED_KEY);
}

/** @param {string | null} secret */
export function keepKey(secret) {
  if (secret) sessionStorage.setItem(STORED_KEY, secret);
  else sessionStorage.removeItem(STORED_KEY);
}

/** The code in a link from `facespace console`. It is taken out of the address and the history. */
export function takeSignInCode() {
  if (!location.hash.startsWith("#code=")) return null;
  const code = location.hash.slice("#code=".length);
  history.replaceState(null, "", location.pathname);
  return code;
}
