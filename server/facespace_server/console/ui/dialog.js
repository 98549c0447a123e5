/** Questions that must be answered before anything else. */

import { fill, h, newId } from "../core/dom.js";
import { button } from "./controls.js";
import { messageOf, notice } from "./states.js";

/** @import { Child } from "../core/dom.js" */

/**
 * @param {Child} title
 * @param {(close: () => void, closed: AbortSignal) => Child} make Its content.
 */
export function openDialog(title, make) {
  const [id, life] = [newId(), new AbortController()];
  const dialog = h("dialog", { "aria-labelledby": id });
  const close = () => dialog.close();
  dialog.addEventListener("close", () => {
    life.abort();
    dialog.remove();
  });
  addEventListener("hashchange", close, { signal: life.signal });
  document.body.append(fill(dialog, h("h2", { id }, title), make(close, life.signal)));
  dialog.showModal();
}

/**
 * A form in a dialog. It stays open, with the error, if its action fails.
 * @param {object} question
 * @param {Child} question.title
 * @param {Child} question.body
 * @param {string} question.confirm The text of its button.
 * @param {boolean} [question.danger] It cannot be undone.
 * @param {() => Promise<unknown>} question.action
 */
export function ask({ title, body, confirm, danger, action }) {
  openDialog(title, (close) => {
    const cancel = button("Cancel", close);
    const submit = h(`button.button.${danger ? "danger" : "primary"}`, confirm);
    const content = form([body], [cancel, submit], async () => {
      await action();
      close();
    });
    cancel.autofocus = Boolean(danger) && !content.querySelector("input");
    return content;
  });
}

/**
 * A form that is sent once at a time, and shows why if it is refused.
 * @param {Child[]} fields
 * @param {HTMLElement[]} buttons The last one sends it.
 * @param {() => Promise<unknown>} action
 */
export function form(fields, buttons, action) {
  const problem = h("div", { role: "alert" });
  const submit = buttons[buttons.length - 1];
  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (submit.ariaBusy) return;
    submit.ariaBusy = "true";
    fill(problem);
    await action().catch((error) => fill(problem, notice("warning", messageOf(error))));
    submit.ariaBusy = null;
  }
  return h("form.stack", { onsubmit }, ...fields, problem, h("div.row.buttons", buttons));
}
