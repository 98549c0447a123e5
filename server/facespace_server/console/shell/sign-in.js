/** Asking for a key, and giving it up. */

import { call, isRefusedKey, useKey } from "../core/api.js";
import { h, prose } from "../core/dom.js";
import { keepKey } from "../core/session.js";
import { field, input } from "../ui/controls.js";
import { form } from "../ui/dialog.js";
import { notice } from "../ui/states.js";

const WRONG_KEY = "That key is wrong, or has been revoked. Check that you copied all of it.";

export function brand() {
  return h("p.brand", h("img", { src: "console/icon.svg", alt: "" }), h("span", "facespace"));
}

/** @param {string} [reason] Why the user is not signed in. */
export function signInForm(reason) {
  const key = input({ type: "password", required: true, autofocus: true });
  async function signIn() {
    const secret = key.value.trim();
    if (!/^[!-~]+$/.test(secret)) throw new Error(WRONG_KEY); // No header could carry it.
    useKey(secret);
    await call("GetOwnKey", {}).catch((error) => {
      throw isRefusedKey(error) ? new Error(WRONG_KEY) : error;
    });
    keepKey(secret);
    location.reload();
  }
  const keyField = field("Access key", key, "It stays in this tab, until you close it.");
  const help =
    "On the server's own machine, `facespace console` signs you in without a key. " +
    "Anywhere else, ask the person who runs it for one.";
  document.title = "Sign in · facespace";
  return h(
    "main.sign-in",
    brand(),
    h(
      "div.card",
      h("h1", "Sign in"),
      reason && notice("warning", prose(reason)),
      form([keyField], [h("button.button.primary", "Sign in")], signIn),
    ),
    h("p.faint", prose(help)),
  );
}

export async function signOut() {
  keepKey(null);
  // If the server cannot be told, the key is forgotten all the same, and expires there.
  await call("SignOut", {}).catch(() => {});
  location.replace(location.pathname);
}
