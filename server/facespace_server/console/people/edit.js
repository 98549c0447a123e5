/** Changing someone's name and details. */

import { call } from "../core/api.js";
import { h } from "../core/dom.js";
import { button, field, input } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { toast } from "../ui/toast.js";

/** @import { View } from "../shell/screens.js" */

/**
 * @param {View} view
 * @param {Api.Subject} person
 * @param {(name: string) => unknown} done Given their name as it now is.
 */
export function editPerson({ gallery }, person, done) {
  const name = input({ value: person.name, required: true, maxlength: 256 });
  const details = detailsEditor(person.metadata);
  ask({
    title: "Edit name and details",
    body: [field("Name", name), details.element],
    confirm: "Save",
    async action() {
      const metadata = { entries: details.read() };
      const request = { gallery, subject: person.name, name: name.value, metadata };
      const saved = await call("UpdateSubject", request);
      toast("Saved.");
      done(saved.name);
    },
  });
}

/** @param {Record<string, string>} metadata */
function detailsEditor(metadata) {
  /** @type {Set<[HTMLInputElement, HTMLTextAreaElement]>} */
  const pairs = new Set();
  const rows = h("div.stack.tight");

  function addRow(label = "", text = "") {
    /** @type {[HTMLInputElement, HTMLTextAreaElement]} */
    const pair = [
      input({ value: label, placeholder: "Such as Team", "aria-label": "Detail" }),
      // An app may have stored several lines, which an input would join.
      h("textarea", { rows: 1, dir: "auto", "aria-label": "Value" }, text),
    ];
    function remove() {
      pairs.delete(pair);
      row.remove();
      add.focus();
    }
    const row = h(
      "div.pair",
      pair,
      button("", remove, { kind: "quiet", icon: "close", label: "Remove this detail" }),
    );
    pairs.add(pair);
    rows.append(row);
    return pair[0];
  }

  function read() {
    const entries = [...pairs].map(([label, text]) => [label.value, text.value]);
    const filled = entries.filter(([label, text]) => label || text);
    const result = Object.fromEntries(filled);
    if (Object.keys(result).length < filled.length)
      throw new Error("Two details have the same name.");
    return result;
  }

  const add = button("Add a detail", () => addRow().focus(), {
    kind: "quiet",
    icon: "add",
    small: true,
  });
  for (const [label, text] of Object.entries(metadata)) addRow(label, text);
  return { element: h("fieldset", h("legend", "Details"), rows, h("div", add)), read };
}
