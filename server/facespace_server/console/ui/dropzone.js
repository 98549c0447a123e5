/** Getting photos from the user: by a drop, or from a chooser. */

import { h } from "../core/dom.js";
import { chosenFiles, droppedFiles } from "../core/files.js";
import { button } from "./controls.js";
import { icon } from "./icons.js";
import { messageOf } from "./states.js";
import { toast } from "./toast.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Found } from "../core/files.js" */
/** @import { Look } from "./controls.js" */
/** @typedef {(found: Found[]) => void} Receiver It is given at least one. */

/**
 * A button that opens the system's chooser.
 * @param {string} text
 * @param {"one" | "many" | "folder"} what
 * @param {Receiver} receive
 * @param {Look} [look]
 */
export function chooser(text, what, receive, look) {
  const files = h("input", {
    type: "file",
    hidden: true,
    accept: what !== "folder" && "image/*,.heic,.heif,.pgm,.ppm",
    multiple: what === "many",
    webkitdirectory: what === "folder",
    onchange() {
      if (files.files?.length) deliver(chosenFiles(files.files), receive);
      files.value = "";
    },
  });
  const picture = what === "folder" ? "folder" : "photo";
  return h(
    "span.chooser",
    button(text, () => files.click(), { icon: picture, ...look }),
    files,
  );
}

/**
 * @param {Child} title
 * @param {Child} text
 * @param {Child[]} buttons
 */
export function dropHint(title, text, ...buttons) {
  return h(
    "div.state.dropzone",
    icon("photo"),
    h("h2", title),
    h("p", text),
    h("div.row", buttons),
  );
}

/**
 * Lets photos and folders be dropped on an element.
 * @template {HTMLElement} T
 * @param {T} element
 * @param {Receiver} receive
 */
export function acceptDrops(element, receive) {
  element.addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation();
    element.classList.add("dropping");
  });
  element.addEventListener("dragleave", () => element.classList.remove("dropping"));
  element.addEventListener("drop", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    element.classList.remove("dropping");
    droppedFiles(event.dataTransfer).then(
      (found) => deliver(found, receive),
      (error) => toast(messageOf(error), "warning"),
    );
  });
  return element;
}

/** A browser would leave the console to show a photo that is dropped anywhere else. */
export function refuseStrayDrops() {
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    event.dataTransfer.dropEffect = "none";
  });
}

/**
 * @param {Found[]} found
 * @param {Receiver} receive
 */
function deliver(found, receive) {
  if (found.length) receive(found);
  else toast("There are no photos in that folder.", "warning");
}
