/** The buttons that bring photos to enrol: from the webcam, from files and from a folder. */

import { fill, h } from "../core/dom.js";
import { count } from "../core/words.js";
import { openCamera } from "../ui/camera.js";
import { button } from "../ui/controls.js";
import { openDialog } from "../ui/dialog.js";
import { chooser } from "../ui/dropzone.js";
import { cutOut } from "../ui/picture.js";
import { later } from "../ui/states.js";

/** @import { Found } from "../core/files.js" */
/** @import { Receiver } from "../ui/dropzone.js" */

/**
 * @param {Receiver} receive
 * @param {{prominent?: boolean}} [options]
 */
export function photoSources(receive, { prominent } = {}) {
  const kind = prominent ? "primary" : undefined;
  return [
    button("Use the webcam", () => takePhotos(receive), { icon: "camera", kind }),
    chooser("Choose photos", "many", receive),
    chooser("Choose a folder", "folder", receive),
  ];
}

/** @param {Receiver} receive */
function takePhotos(receive) {
  openDialog("Take photos", (close, closed) => {
    /** @type {Found[]} */
    const taken = [];
    const [shots, buttons] = [h("div.shots"), h("div.row.buttons", button("Cancel", close))];
    const [cancel] = buttons.children;

    function use() {
      close();
      receive(taken);
    }

    const view = later(async () => {
      const camera = await openCamera(closed);
      const take = button("Take a photo", takeOne, { kind: "primary", icon: "camera" });
      const useSlot = h("span");
      async function takeOne() {
        const { canvas, file } = await camera.capture();
        taken.push({ file, folder: "" });
        shots.append(cutOut(canvas));
        take.classList.remove("primary");
        fill(useSlot, button(`Use ${count(taken.length, "photo")}`, use, { kind: "primary" }));
      }
      fill(buttons, cancel, take, useSlot);
      take.focus();
      return camera.element;
    }, "Waiting for the camera…");

    const advice =
      "Face the camera, in good light. Take about three, and move a little in between.";
    return h("div.stack.wide", h("p.faint", advice), view, shots, buttons);
  });
}
