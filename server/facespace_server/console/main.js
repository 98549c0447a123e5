/** Starts the console: signs in, and then shows the screen that the address names. */

import { call, isRefusedKey, useKey } from "./core/api.js";
import { byId, h } from "./core/dom.js";
import { keepKey, keptKey, setOwnKey, takeSignInCode } from "./core/session.js";
import { watchConnection } from "./shell/connection.js";
import { shell } from "./shell/shell.js";
import { signInForm } from "./shell/sign-in.js";
import { show } from "./ui/states.js";

let code = takeSignInCode();

async function start() {
  try {
    if (code) {
      useKey(code);
      keepKey((await call("SignIn", {})).secret);
      code = null;
    }
    const key = keptKey();
    if (!key) return signInForm();
    useKey(key);
    setOwnKey(await call("GetOwnKey", {}));
    return shell();
  } catch (error) {
    if (!isRefusedKey(error)) throw error;
    if (code && keptKey()) {
      code = null; // The link is spent, but this tab is still signed in.
      return start();
    }
    const reason = code
      ? "That link has expired or was used already. Run `facespace console` for a new one."
      : "You were signed out: the key was revoked, or the sign-in has expired.";
    keepKey(null);
    return signInForm(reason);
  }
}

// A link that is pasted into an open tab changes only the part after "#", and loads nothing.
addEventListener("hashchange", () => location.hash.startsWith("#code=") && location.reload());
watchConnection();
show(byId("app"), async () => h("div", await start()));
