/** A field for a person's name, which suggests those who are enrolled. */

import { call } from "../core/api.js";
import { fill, h, newId } from "../core/dom.js";
import { afterPause } from "../core/timing.js";
import { count } from "../core/words.js";
import { field, input } from "./controls.js";

/** @import { View } from "../shell/screens.js" */

/**
 * @param {View} view
 * @param {string} label
 * @param {{value?: string, ifNew?: string}} [options] `ifNew` is said of a name that nobody has.
 */
export function nameField({ gallery, info }, label, { value = "", ifNew = "A new person." } = {}) {
  const [suggestions, hint] = [h("datalist", { id: newId() }), h("span")];
  const name = input({
    value,
    list: suggestions.id,
    required: true,
    pattern: ".*\\S.*",
    maxlength: 256,
  });

  async function suggest() {
    const typed = name.value.trim();
    const request = { gallery, name_contains: typed, page_size: 8 };
    // Suggestions are a convenience, so the field works without them.
    const reply = await call("ListSubjects", request).catch(() => null);
    if (!reply || typed !== name.value.trim()) return;
    const same = reply.subjects.find((person) => person.name === typed);
    const others = reply.subjects.filter((person) => person !== same);
    fill(
      suggestions,
      others.map((person) => h("option", { value: person.name })),
    );
    if (same) fill(hint, `Already enrolled, with ${count(same.samples, "photo")}.`);
    else fill(hint, typed && !reply.next_page_token && ifNew);
  }

  if (info) name.addEventListener("input", afterPause(suggest));
  return { input: name, element: h("div", field(label, name, hint), suggestions) };
}
