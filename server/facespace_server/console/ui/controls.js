/** Buttons, fields and the other small parts that every screen uses. */

import { h, named, newId } from "../core/dom.js";
import { icon } from "./icons.js";
import { messageOf } from "./states.js";
import { toast } from "./toast.js";

/** @import { Attributes, Child } from "../core/dom.js" */
/** @import { IconName } from "./icons.js" */
/**
 * @typedef {object} Look
 * @property {"primary" | "danger" | "quiet"} [kind]
 * @property {IconName} [icon]
 * @property {boolean} [small]
 * @property {string} [label] For a screen reader, where the text alone says too little.
 */

/**
 * A button that is busy while its action runs, and says so if that fails.
 * @param {Child} text
 * @param {() => unknown} action
 * @param {Look} [look]
 */
export function button(text, action, look = {}) {
  const element = styled(h("button", { type: "button", onclick: run }), text, look);
  async function run() {
    // It is not disabled, because that would take the keyboard's focus away.
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toast(messageOf(error), "warning");
    } finally {
      element.ariaBusy = null;
    }
  }
  return element;
}

/**
 * @param {Child} text
 * @param {string} href
 * @param {Look} [look]
 */
export function linkButton(text, href, look = {}) {
  return styled(h("a", { href }), text, look);
}

/**
 * @template {HTMLElement} T
 * @param {T} element
 * @param {Child} text
 * @param {Look} look
 */
function styled(element, text, look) {
  element.className = ["button", look.kind, look.small && "small"].filter(Boolean).join(" ");
  if (look.icon) element.append(icon(look.icon));
  if (text) element.append(h("span", text));
  else element.title = look.label ?? "";
  element.ariaLabel = look.label ?? null;
  return element;
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Child} [hint]
 */
export function field(label, control, hint) {
  control.id = newId();
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    "div.field",
    h("label", { for: control.id }, label),
    control,
    hint && h("small", { id: `${control.id}-hint` }, hint),
  );
}

/** @param {Attributes} [attributes] */
export function input(attributes) {
  return h("input", { type: "text", autocomplete: "off", dir: "auto", ...attributes });
}

/**
 * @param {[value: string, text: string][]} choices
 * @param {string} [chosen]
 * @param {Attributes} [attributes]
 */
export function select(choices, chosen, attributes = {}) {
  const options = choices.map(([value, text]) =>
    h("option", { value, selected: value === chosen }, text),
  );
  return h("select", attributes, options);
}

/**
 * @param {HTMLInputElement} box From `checkbox`.
 * @param {Child} text
 * @param {Child} [hint]
 */
export function checkField(box, text, hint) {
  return h("label.check", box, h("span", text, hint && h("small", hint)));
}

/** @param {Attributes} [attributes] */
export function checkbox(attributes) {
  return h("input", { type: "checkbox", ...attributes });
}

/**
 * @param {Child} text
 * @param {"good" | "warning" | "bad" | "plain"} [tone]
 */
export function badge(text, tone = "plain") {
  return h(`span.badge.${tone}`, text);
}

/**
 * A box with a heading.
 * @param {Child} title
 * @param {Child[]} content
 */
export function card(title, ...content) {
  return h("section.card", h("h2", title), ...content);
}

/**
 * On a narrow screen each row becomes a card, and its cells are labelled by their headings.
 * @param {string[]} headings The last is not shown: that column is for buttons.
 * @param {Child[][]} rows The first cell of each names it.
 */
export function table(headings, rows) {
  const last = headings.length - 1;
  /** @type {(content: Child, column: number) => HTMLElement} */
  const cell = (content, column) => {
    if (column === 0) return h("th", { scope: "row" }, content);
    if (column === last) return h("td", h("div.row.end", content));
    return h("td", { "data-heading": headings[column] }, h("div", content));
  };
  const heads = headings.map((text, column) =>
    h("th", { scope: "col" }, column === last ? h("span.unseen", text) : text),
  );
  const body = rows.map((cells) => h("tr", cells.map(cell)));
  return h("table", h("thead", h("tr", heads)), h("tbody", body));
}

/**
 * Text to be pasted somewhere else.
 * @param {string} text
 * @param {string} what
 */
export function copyable(text, what) {
  const code = h("code", text);
  async function copy() {
    getSelection()?.selectAllChildren(code);
    // A page that is not served over HTTPS has no clipboard.
    if (!navigator.clipboard) return toast("Press Ctrl+C or ⌘C to copy it.");
    await navigator.clipboard.writeText(text);
    toast(`Copied ${what}.`);
  }
  const look = /** @type {Look} */ ({ kind: "quiet", icon: "copy", label: `Copy ${what}` });
  return h("div.copyable", h("pre", code), button("", copy, look));
}

/**
 * A part that is made only when it is first opened.
 * @param {Child} summary
 * @param {() => Node} make
 */
export function disclosure(summary, make) {
  const details = h("details", h("summary", icon("forward"), summary));
  details.addEventListener("toggle", () => details.append(make()), { once: true });
  return details;
}

/**
 * A photo's name, and a button that does away with the photo.
 * @param {string} name
 * @param {{verb: string, action: () => unknown} | false} removal
 */
export function fileRow(name, removal) {
  /** @type {Look} */
  const look = { kind: "quiet", small: true, icon: "erase" };
  const remove =
    removal && button("", removal.action, { ...look, label: `${removal.verb} ${name}` });
  return h("div.file-row", h("small", { title: name }, named(name)), remove);
}
