/** Notices that the server is down or back, and that the key has stopped working. */

import { call, connection, ping } from "../core/api.js";
import { byId, fill, h } from "../core/dom.js";
import { ownKey } from "../core/session.js";
import { sleep } from "../core/timing.js";
import { retryFailed } from "../ui/states.js";

const SECONDS_BETWEEN_CHECKS = 10;
const SECONDS_BETWEEN_RETRIES = 2;

export function watchConnection() {
  const banner = byId("connection");
  let isDown = false;

  connection.addEventListener("unreachable", async () => {
    if (isDown) return;
    isDown = true;
    fill(banner, h("p", h("span.spinner"), "The server is not answering. Trying again…"));
    while (isDown) await sleep(SECONDS_BETWEEN_RETRIES).then(ping);
  });
  connection.addEventListener("reachable", () => {
    if (!isDown) return;
    isDown = false;
    fill(banner);
    retryFailed();
  });
  // Starting afresh clears every name and face from the tab, and then says what happened.
  connection.addEventListener("refused-key", () => ownKey && location.reload());

  // So that a tab which is only left open does not go on showing faces to a revoked key.
  const check = () => ownKey && !isDown && call("GetOwnKey", {}).catch(() => {});
  setInterval(check, 1000 * SECONDS_BETWEEN_CHECKS);
}
