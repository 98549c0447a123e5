/** How far an enrolment has come, and what to do next. */

import { go, href } from "../core/address.js";
import { fill, h } from "../core/dom.js";
import { may } from "../core/session.js";
import { count, countPeople } from "../core/words.js";
import { WEBCAM_PHOTO } from "../ui/camera.js";
import { button, linkButton } from "../ui/controls.js";
import { forgetEnrolment, isWaiting } from "./enrolment.js";

/** @import { View } from "../shell/screens.js" */
/** @import { Enrolment, Photo } from "./enrolment.js" */

/**
 * @param {View} view
 * @param {Enrolment} enrolment
 */
export function enrolmentSummary(view, enrolment) {
  const [text, buttons] = [h("div.grow", { role: "status" }), h("div.row")];
  const enrolText = h("span");
  const enrol = button(enrolText, () => run(view, enrolment), { kind: "primary" });
  const stop = button("Stop", () => enrolment.stop());
  const [cancel, done] = [button("Cancel", leave), button("Done", leave)];

  function leave() {
    forgetEnrolment(view.gallery);
    return may("manage") ? go("people") : view.refresh();
  }

  /**
   * @param {string} title
   * @param {Node | string} detail
   * @param {HTMLElement[]} offered The last takes the focus, if a button that had it goes.
   */
  function say(title, detail, ...offered) {
    fill(text, h("strong", title), h("p.faint", detail));
    if (offered[0].parentNode === buttons) return;
    const hadFocus = buttons.hasChildNodes() && !document.querySelector(":focus:not(.summary *)");
    fill(buttons, offered);
    if (hadFocus) offered.at(-1)?.focus({ preventScroll: true });
  }

  function draw() {
    const { photos, people } = enrolment;
    const waiting = photos.filter(isWaiting).length;
    if (enrolment.isRunning) {
      const [value, max] = [photos.length - waiting, photos.length];
      say(
        `Enrolling… ${value} of ${max}`,
        h("progress", { value, max, "aria-label": "Enrolling" }),
        stop,
      );
    } else if (waiting) {
      const whose = people.filter((person) => person.photos.some(isWaiting)).length;
      fill(enrolText, `Enrol ${count(waiting, "photo")}`);
      const title = `${count(waiting, "photo")} of ${countPeople(whose)}`;
      say(title, "Check the names. Only the faces are stored.", cancel, enrol);
    } else {
      const added = photos.filter(({ sample }) => sample && !sample.duplicate).length;
      say(`Enrolled ${count(added, "photo")}`, remainder(photos), done, ...tryIt(photos));
    }
  }

  function submit() {
    enrol.focus();
    enrol.click();
  }
  return { element: h("div.card.summary", text, buttons), draw, submit };
}

/**
 * @param {View} view
 * @param {Enrolment} enrolment
 */
async function run(view, enrolment) {
  if (enrolment.people.some((person) => !person.name.trim())) {
    /** @type {HTMLElement | null} */
    const unnamed = document.querySelector(".name-row :invalid");
    unnamed?.focus();
    throw new Error("Give everyone a name first.");
  }
  // The console's own galleries hold photos, however tightly their first ones are cropped.
  const isUnsettled = may("manage") && !view.info?.framing;
  await enrolment.run(isUnsettled ? "photo" : null);
}

/** @param {Photo[]} photos */
function remainder(photos) {
  const refused = photos.filter((photo) => photo.failure).length;
  const doubtful = photos.filter((photo) => photo.warnings?.length).length;
  const known = photos.filter((photo) => photo.sample?.duplicate).length;
  const parts = [
    refused && `${refused} could not be used.`,
    doubtful && `${count(doubtful, "needs", "need")} a look.`,
    known && `${count(known, "was", "were")} there already.`,
  ];
  return parts.filter(Boolean).join(" ") || "They can be recognised from now on.";
}

/** @param {Photo[]} photos */
function tryIt(photos) {
  if (!may("identify") || !photos.some((photo) => photo.sample)) return [];
  // Someone who has just used the webcam will want it again.
  const usedWebcam = photos.some(({ file }) => file.name === WEBCAM_PHOTO);
  const screen = href(usedWebcam ? "identify/webcam" : "identify");
  return [linkButton("Try it", screen, { kind: "primary", icon: "identify" })];
}
