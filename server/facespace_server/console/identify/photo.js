/** Who is in a photo. */

import { call, writes } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { asImage } from "../core/files.js";
import { may } from "../core/session.js";
import { count } from "../core/words.js";
import { startEnrolment } from "../people/enrolment.js";
import { nobodyEnrolled } from "../people/welcome.js";
import { button, disclosure } from "../ui/controls.js";
import { acceptDrops, chooser, dropHint } from "../ui/dropzone.js";
import { sampleFace } from "../ui/faces.js";
import { cutOut, loadImage, markedPhoto } from "../ui/picture.js";
import { notice, show } from "../ui/states.js";
import { headline, likeness, personLink, SOURCE_LABEL, toneOf, whyUnknown } from "./answers.js";
import { showReconstruction } from "./reconstruction.js";

/** @import { View } from "../shell/screens.js" */
/** @import { Receiver } from "../ui/dropzone.js" */

const CANDIDATES = 3;

/** @type {WeakMap<File, {state: string, faces: Api.Identification[]}>} */
const answered = new WeakMap();
/** @type {Map<string, File>} The latest photo in each gallery, for the back button. */
const latest = new Map();

/** @param {View} view */
export async function photoScreen(view) {
  if (may("manage") && !view.info?.subjects) return nobodyEnrolled(view);
  const [toolbar, result] = [h("div.toolbar"), h("div.stack")];

  /** @param {File} file */
  function identify(file) {
    latest.set(view.gallery, file);
    const summary = h("p.faint.grow", { role: "status" });
    fill(toolbar, summary, chooser("Choose another photo", "one", receive));
    show(fill(result), () => answer(view, file, summary), "Looking at the photo…");
  }
  /** @type {Receiver} */
  const receive = ([{ file }]) => identify(file);

  const before = latest.get(view.gallery);
  if (before) identify(before);
  else {
    const choose = chooser("Choose a photo", "one", receive, { kind: "primary" });
    const kept = view.info?.sighting_days
      ? "This gallery keeps a sighting of each face."
      : "It is not stored.";
    const text = `It may show one person, or a crowd. ${kept}`;
    fill(result, dropHint("Drop a photo here", text, choose));
  }
  return acceptDrops(h("div.stack", toolbar, result), receive);
}

/**
 * @param {View} view
 * @param {File} file
 * @param {HTMLElement} summary
 */
async function answer(view, file, summary) {
  const [faces, image] = await Promise.all([facesIn(view, file), loadImage(file)]);
  const recognised = faces.filter((face) => face.subject).length;
  fill(summary, `${count(faces.length, "face")}, ${recognised} recognised`);
  const cards = faces.map((face) => faceCard(view, file, image, face));
  const marks = faces.flatMap((face, index) => {
    const onclick = () => cards[index].focus();
    return face.box ? { box: face.box, text: headline(face), tone: toneOf(face), onclick } : [];
  });
  const none = notice("info", "No face was found. Try a clearer photo, taken from the front.");
  return h("div.split", markedPhoto(image, marks), faces.length ? h("ul.answers", cards) : none);
}

/**
 * The faces, those with a name first. Asking again would record each sighting again, so the
 * answer is kept for as long as the gallery seems unchanged.
 * @param {View} view
 * @param {File} file
 */
async function facesIn({ gallery, info }, file) {
  const state = `${writes} ${info?.samples}`;
  const known = answered.get(file);
  if (known?.state === state) return known.faces;
  const request = { gallery, image: await asImage(file), top_k: CANDIDATES, label: SOURCE_LABEL };
  const reply = await call("IdentifyFaces", request);
  const faces = reply.faces.filter((face) => face.outcome !== "no_face");
  faces.sort((one, other) => Number(!one.subject) - Number(!other.subject));
  answered.set(file, { state, faces });
  return faces;
}

/**
 * @param {View} view
 * @param {File} file
 * @param {HTMLImageElement | null} image
 * @param {Api.Identification} face
 */
function faceCard({ gallery }, file, image, face) {
  const { subject, box, quality, candidates, threshold } = face;
  const details = Object.values(subject ? candidates[0].metadata : {}).join(" · ");
  const canEnrol = may("enroll") && !subject && quality?.usable;
  const enrol = () => startEnrolment(gallery, [{ file, box, folder: "" }]);
  const reconstruct = () => showReconstruction(gallery, file, box);

  function more() {
    const rows = candidates.map((each) =>
      h(
        "li",
        sampleFace(gallery, each.sample_id),
        h("span", personLink(each.subject)),
        likeness(each.distance, threshold),
      ),
    );
    return h(
      "div.stack.tight",
      rows.length > 0 && [
        h("ul.candidates", rows),
        h("small", "A bar must pass its mark to be a match."),
      ],
      may("reconstruct") && h("div", button("How the model sees it", reconstruct, { small: true })),
    );
  }

  return h(
    `li.card.answer.${toneOf(face)}`,
    { tabindex: -1 },
    h(
      "div.beside",
      cutOut(image, box),
      h(
        "div.about",
        h("h2", subject ? personLink(subject) : headline(face)),
        h("p.faint", subject ? details || "Recognised" : whyUnknown(face)),
        canEnrol && button("Enrol this face", enrol, { small: true, icon: "add" }),
      ),
    ),
    (candidates.length > 0 || may("reconstruct")) && disclosure("Look closer", more),
  );
}
