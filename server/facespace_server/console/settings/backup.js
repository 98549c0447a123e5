/** Saving a backup, and restoring one. */

import { go } from "../core/address.js";
import { call, download } from "../core/api.js";
import { h, named, prose } from "../core/dom.js";
import { save } from "../core/files.js";
import { ownsServer } from "../core/session.js";
import { isoDay, listed } from "../core/words.js";
import { button, card, checkbox, checkField, field } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { toast } from "../ui/toast.js";

/** @import { View } from "../shell/screens.js" */

/** @param {View} view */
export async function backupScreen(view) {
  const { gallery, info } = view;
  const backUp = card(
    "Back up",
    h("p", "One file, with the people, their photos and the models. It has no sightings."),
    h(
      "p.faint",
      prose(
        "It is not encrypted, and erasing someone does not reach it: keep it safe, and not " +
          "for long. For one of several gigabytes, use `facespace backup`.",
      ),
    ),
    h(
      "div.row",
      ownsServer() &&
        button("Back up everything", () => saveBackup(""), { kind: "primary", icon: "download" }),
      info && button(["Only ", named(gallery)], () => saveBackup(gallery)),
    ),
  );
  const restore = card(
    "Restore",
    h("p", "Load a backup into this server. If anything in it is wrong, nothing is changed."),
    h(
      "div.row",
      button("Restore a backup", () => askToRestore(view)),
    ),
  );
  return h("div.narrow.stack", backUp, ownsServer() && restore);
}

/** @param {string} gallery Empty for all. */
async function saveBackup(gallery) {
  save(
    await download("Backup", { gallery }),
    `${gallery || "facespace"}-${isoDay(new Date())}.backup`,
  );
  toast("The backup is in your downloads.");
}

/** @param {View} view */
function askToRestore(view) {
  const file = h("input", { type: "file", required: true });
  const [replace, keys] = [checkbox(), checkbox()];
  const replacing =
    "This destroys their sightings and whatever was added since the " +
    "backup, and brings back anyone who was erased since.";
  ask({
    title: "Restore a backup",
    body: [
      field("The backup's file", file),
      checkField(replace, "Replace galleries that have the same names", replacing),
      checkField(keys, "Restore its keys too"),
    ],
    confirm: "Restore",
    danger: true,
    async action() {
      const options = { replace: replace.checked, keys: keys.checked };
      const { galleries } = await call("Restore", options, file.files?.[0]);
      toast(["Restored ", named(listed(galleries) || "the backup"), "."]);
      go("settings", { gallery: galleries[0] ?? view.gallery });
    },
  });
}
