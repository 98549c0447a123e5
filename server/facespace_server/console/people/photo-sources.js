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
/** @import { Look } from "../ui/controls.js" */
/** @import { Receiver } from "../ui/dropzone.js" */

/**
 * @param {Receiver} receive
 * @param {Look} [look] Of the first button. The others take only its size.
 */
export function photoSources(receive, look = {}) {
  const { small } = look;
  return [
    button("Use the webcam", () => takePhotos(receive), { ...look, icon: "camera" }),
    chooser("Choose photos", "many", receive, { small }),
    chooser("Choose a folder", "folder", receive, { small }),
  ];
}

/** @param {Receiver} receive */
export function morePhotos(receive) {
  return h("div.row", h("small", "Add more:"), photoSources(receive, { small: true }));
}

/** @param {Receiver} receive */
function takePhotos(receive) {
  openDialog("Take photos", (close, closed) => {
    /** @type {Found[]} */
    const taken = [];
    const [shots, useText] = [h("div.shots"), h("span")];
    const use = button(useText, finish, { kind: "primary" });
    const buttons = h("div.row.buttons", button("Cancel", close));

    function finish() {
      close();
      receive(taken);
    }

    const view = later(async () => {
      const camera = await openCamera(closed);
      const take = button("Take a photo", takeOne, { kind: "primary", icon: "camera" });
      async function takeOne() {
        const { canvas, file } = await camera.capture();
        taken.push({ file, folder: "" });
        shots.append(cutOut(canvas));
        fill(useText, `Use ${count(taken.length, "photo")}`);
        take.classList.remove("primary");
        buttons.append(use);
      }
      buttons.append(take);
      take.focus();
      return camera.element;
    }, "Waiting for the camera…");

    const advice = "Face the camera, in good light. Take about three, moving a little in between.";
    return h("div.stack.wide", h("p.faint", advice), view, shots, buttons);
  });
}
