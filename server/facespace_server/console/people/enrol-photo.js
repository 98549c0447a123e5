/** One photo of an enrolment: its face, its quality, and what is doubtful about it. */

import { personHref } from "../core/address.js";
import { call } from "../core/api.js";
import { fill, h, named } from "../core/dom.js";
import { asImage } from "../core/files.js";
import { may } from "../core/session.js";
import { badge, button, fileRow } from "../ui/controls.js";
import { openDialog } from "../ui/dialog.js";
import { face, qualityBadge, sampleFace } from "../ui/faces.js";
import { cutOut, loadImage, markedPhoto } from "../ui/picture.js";
import { later, notice } from "../ui/states.js";
import { erasePhoto, movePhoto } from "./corrections.js";
import { isWaiting, needsLook } from "./enrolment.js";

/** @import { View } from "../shell/screens.js" */
/** @import { Enrolment, Photo } from "./enrolment.js" */

/**
 * @param {View} view
 * @param {Enrolment} enrolment
 * @param {Photo} photo
 */
export function photoTile(view, enrolment, photo) {
  const { file, sample, failure, warnings = [] } = photo;
  const { isRunning } = enrolment;
  const canRemove = !isRunning && (!sample || (may("manage") && !sample.duplicate));
  const forget = () => enrolment.remove(photo);
  const remove = sample ? () => erasePhoto(view, sample.sample_id, forget) : forget;

  return h(
    needsLook(photo) ? "li.tile.doubtful" : "li.tile",
    preview(photo),
    h(
      "div.about",
      fileRow(file.name, canRemove && { verb: "Remove", action: remove }),
      failure && [badge("Not enrolled", "bad"), h("p", refusal(failure, file.name))],
      sample?.duplicate ? badge("Already there") : qualityBadge(sample?.quality),
      warnings.map((warning) => doubt(view, warning)),
      !isRunning && remedy(view, enrolment, photo),
    ),
  );
}

/** @type {WeakMap<Photo, {box: Photo["box"], element: HTMLElement}>} */
const previews = new WeakMap();

/**
 * A photo is decoded only when it comes into sight, because a folder may hold thousands.
 * @param {Photo} photo
 */
function preview(photo) {
  const [before, box] = [previews.get(photo), photo.sample?.box ?? photo.box];
  if (before && before.box === box) return before.element;
  const frame = before?.element ?? face();
  const watcher = new IntersectionObserver(async (entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    const picture = cutOut(await loadImage(photo.file), box);
    if (previews.get(photo)?.box === box) fill(frame, [...picture.children]);
  });
  watcher.observe(frame);
  previews.set(photo, { box, element: frame });
  return frame;
}

/**
 * The server's reason, without its advice for programmers.
 * @param {Api.Request<Api.Failure>} failure
 * @param {string} fileName
 */
function refusal({ subreason, message = "" }, fileName) {
  if (subreason === "SEVERAL_FACES") return "This photo shows several people.";
  return message.replace(fileName, "This photo").replace(/, or give a box .*/, ".");
}

/**
 * @param {View} view
 * @param {Api.Warning} warning
 */
export function doubt({ gallery }, { kind, subject, message, other_sample_id }) {
  if (kind === "far_from_own")
    return h("p", "Unlike this person's other photos. Is it someone else?");
  if (kind === "poor_quality") return h("p", "Stored, but too poor to tell people apart.");
  if (kind !== "matches_other") return h("p", message);
  if (!subject) return h("p", "Looks like someone else who is enrolled.");
  const other = h("a", { href: personHref(subject) }, named(subject));
  return h(
    "p.look-alike",
    sampleFace(gallery, other_sample_id),
    h("span", "Looks like ", other, " in this photo. Are both names right?"),
  );
}

/**
 * @param {View} view
 * @param {Enrolment} enrolment
 * @param {Photo} photo
 */
function remedy(view, enrolment, photo) {
  const { file, sample, failure, warnings = [] } = photo;
  /** @param {Api.Box | null} box */
  function pick(box) {
    Object.assign(photo, { box, failure: null });
    enrolment.changed();
  }
  if (may("identify") && (failure?.subreason === "SEVERAL_FACES" || isWaiting(photo))) {
    const kind = failure ? undefined : "quiet";
    return button("Pick the face", () => pickFace(file, pick), { kind, small: true });
  }
  if (may("manage") && sample && warnings.length) {
    const likelyName = warnings.find((warning) => warning.subject)?.subject;
    const moved = () => enrolment.remove(photo);
    const move = () => movePhoto(view, sample.sample_id, moved, likelyName);
    return button("Not this person", move, { small: true });
  }
  return null;
}

/**
 * @param {File} file
 * @param {(box: Api.Box | null) => void} pick
 */
function pickFace(file, pick) {
  openDialog("Which face is theirs?", (close) => {
    const photo = later(async () => {
      const { faces } = await call("Detect", { image: await asImage(file) });
      const boxes = faces.flatMap(({ box }) => box ?? []).sort((one, other) => one.x - other.x);
      if (!boxes.length) return notice("warning", "No face was found in this photo.");
      const marks = boxes.map((box, index) => ({
        box,
        text: `Face ${index + 1}`,
        onclick() {
          close();
          pick(box);
        },
      }));
      return markedPhoto(await loadImage(file), marks);
    }, "Looking for faces…");
    return h("div.stack.wide", photo, h("div.row.buttons", button("Cancel", close)));
  });
}
