/** Access keys: who has one, making one, and revoking one. */

import { call } from "../core/api.js";
import { h, named } from "../core/dom.js";
import { ownKey } from "../core/session.js";
import { date } from "../core/words.js";
import {
  badge,
  button,
  checkbox,
  checkField,
  copyable,
  field,
  input,
  select,
  table,
} from "../ui/controls.js";
import { ask, openDialog } from "../ui/dialog.js";
import { notice } from "../ui/states.js";
import { toast } from "../ui/toast.js";
import { curlExample } from "./curl.js";

/** @import { Scope } from "../core/session.js" */
/** @import { View } from "../shell/screens.js" */

/** @type {[Scope, string, string][]} */
const SCOPES = [
  ["identify", "Identify", "Ask who someone is. It sees no name but the one that matches."],
  ["enroll", "Enrol", "Add people and photos."],
  ["manage", "Manage", "See, correct and erase people, and review sightings."],
  ["reconstruct", "Reconstruct", "See faces as the model draws them."],
  ["admin", "Admin", "Everything, including keys, training and backups."],
];

/** @param {View} view */
export async function keysScreen(view) {
  const { keys } = await call("ListKeys", {});
  const rows = keys
    .toSorted((one, other) => Number(Boolean(one.revoke_time)) - Number(Boolean(other.revoke_time)))
    .map((key) => [
      [
        named(key.name),
        " ",
        key.id === ownKey.id && badge("Yours", "good"),
        h("small", `made on ${date(key.create_time)}`),
      ],
      SCOPES.flatMap(([scope, name]) => (key.scopes.includes(scope) ? name : [])).join(", "),
      key.galleries.length ? named(key.galleries.join(", ")) : "All",
      key.revoke_time
        ? badge(`Revoked on ${date(key.revoke_time)}`)
        : button("Revoke", () => askToRevoke(view, key), {
            small: true,
            label: `Revoke ${key.name}`,
          }),
    ]);
  return [
    h(
      "div.toolbar",
      h(
        "p.faint.grow",
        "Give each app and each colleague a key of their own, with only what they need.",
      ),
      button("New key", () => askToCreate(view), { kind: "primary", icon: "add" }),
    ),
    h("div.card", table(["Key", "May", "Galleries", "Actions"], rows)),
  ];
}

/** @param {View} view */
function askToCreate(view) {
  const name = input({ required: true, maxlength: 256, placeholder: "Such as Front desk" });
  const boxes = SCOPES.map(([scope]) => checkbox({ checked: scope === "identify" }));
  const names = view.galleries.map((each) => each.name);
  const gallery = select(["", ...names].map((each) => [each, each || "All galleries"]));
  ask({
    title: "New key",
    body: [
      field("What it is for", name),
      h(
        "fieldset",
        h("legend", "It may"),
        SCOPES.map(([, text, hint], index) => checkField(boxes[index], text, hint)),
      ),
      field("In", gallery),
    ],
    confirm: "Make the key",
    async action() {
      const scopes = SCOPES.flatMap(([scope], index) => (boxes[index].checked ? scope : []));
      const galleries = gallery.value ? [gallery.value] : [];
      const { secret } = await call("CreateKey", { name: name.value, scopes, galleries });
      await view.refresh();
      // Later, so that the dialog which asked has closed and given the focus back.
      setTimeout(() => showSecret(secret, curlExample(gallery.value || view.gallery, scopes)));
    },
  });
}

/**
 * @param {string} secret
 * @param {string} command
 */
function showSecret(secret, command) {
  openDialog("Here is the key", (close) =>
    h(
      "div.stack.wide",
      notice("warning", "Copy it now. It cannot be shown again."),
      copyable(secret, "the key"),
      h("p", "To try it, run this in a terminal, and paste the key when it asks."),
      copyable(command, "the command"),
      h("div.row.buttons", button("Done", close, { kind: "primary" })),
    ),
  );
}

/**
 * @param {View} view
 * @param {Api.Key} key
 */
function askToRevoke(view, key) {
  ask({
    title: ["Revoke ", named(key.name), "?"],
    body: [
      h("p", "Every app and browser that uses it stops working at once. This cannot be undone."),
      key.id === ownKey.id && notice("warning", "It is your own key, so you will be signed out."),
    ],
    confirm: "Revoke the key",
    danger: true,
    async action() {
      await call("RevokeKey", { key_id: key.id });
      toast(["Revoked ", named(key.name), "."]);
      view.refresh();
    },
  });
}
