/** Moving, merging and erasing. Each says what it will do, and asks first. */

import { call } from "../core/api.js";
import { h, named } from "../core/dom.js";
import { count } from "../core/words.js";
import { ask } from "../ui/dialog.js";
import { sampleFace } from "../ui/faces.js";
import { nameField } from "../ui/name-field.js";
import { toast } from "../ui/toast.js";

/** @import { Child } from "../core/dom.js" */
/** @import { View } from "../shell/screens.js" */

const MODELS = "Every model that learnt from it. A new one is trained by itself.";

/**
 * What an erasure destroys, and what it cannot reach.
 * @param {Child[]} losses
 */
export function destroys(...losses) {
  return h(
    "div.stack.tight",
    h("p", "This destroys, for good:"),
    h(
      "ul.losses",
      losses.map((loss) => loss && h("li", loss)),
    ),
    h("p.faint", "It does not reach backups, reports or exports that were made before."),
  );
}

/**
 * @param {View} view
 * @param {Api.Subject} person
 * @param {() => unknown} done
 */
export function erasePerson({ gallery, info }, person, done) {
  ask({
    title: ["Erase ", named(person.name), "?"],
    body: destroys(
      `Their name, their details and ${count(person.samples, "photo")}.`,
      Boolean(info?.sighting_days) && "Their sightings, and the unknown faces that look like them.",
      "Every model that learnt from their face. A new one is trained by itself.",
    ),
    confirm: "Erase this person",
    danger: true,
    async action() {
      await call("DeleteSubject", { gallery, subject: person.name });
      toast(["Erased ", named(person.name), "."]);
      done();
    },
  });
}

/**
 * @param {View} view
 * @param {number} sampleId
 * @param {() => unknown} done
 */
export async function erasePhoto({ gallery }, sampleId, done) {
  const { name: owner, samples } = await ownerOf(gallery, sampleId);
  const losses = destroys(
    ["This photo of ", named(owner), "."],
    samples === 1 && "Their name, details and sightings too, because it is their only photo.",
    MODELS,
  );
  ask({
    title: "Erase this photo?",
    body: h("div.beside", sampleFace(gallery, sampleId), losses),
    confirm: "Erase the photo",
    danger: true,
    async action() {
      await call("DeleteSample", { gallery, sample_id: sampleId });
      toast("Erased the photo.");
      done();
    },
  });
}

/**
 * @param {View} view
 * @param {number} sampleId
 * @param {() => unknown} done
 * @param {string} [likelyName]
 */
export async function movePhoto(view, sampleId, done, likelyName) {
  const { gallery } = view;
  const { name: owner, samples } = await ownerOf(gallery, sampleId);
  const name = nameField(view, "Who is it?", { value: likelyName });
  const isLast =
    samples === 1 &&
    h("p", "It is the only photo of ", named(owner), ", whose name and details go with it.");
  ask({
    title: "Move this photo to someone else",
    body: h(
      "div.beside",
      sampleFace(gallery, sampleId),
      h("div.stack.tight", name.element, isLast),
    ),
    confirm: "Move the photo",
    async action() {
      const request = { gallery, sample_id: sampleId, subject: name.input.value };
      const { subject } = await call("MoveSample", request);
      toast(["Moved the photo to ", named(subject), "."]);
      done();
    },
  });
}

/**
 * @param {View} view
 * @param {{name: string}} person The one whose name goes.
 * @param {(name: string) => unknown} done Given the name that stays.
 * @param {string} [likelyName]
 */
export function mergePerson(view, person, done, likelyName) {
  const options = { value: likelyName, ifNew: "Nobody has that name yet." };
  const into = nameField(view, "Is the same person as", options);
  const effect = [
    "The photos, details and sightings all go to that person, and the name ",
    h("strong", named(person.name)),
    " is removed. To undo it, you would move each photo back.",
  ];
  ask({
    title: ["Merge ", named(person.name)],
    body: [into.element, h("p", effect)],
    confirm: "Merge",
    async action() {
      const request = { gallery: view.gallery, subject: person.name, into: into.input.value };
      const { name } = await call("MergeSubjects", request);
      toast(["Merged into ", named(name), "."]);
      done(name);
    },
  });
}

/**
 * @param {string} gallery
 * @param {number} sampleId
 */
async function ownerOf(gallery, sampleId) {
  const { subject } = await call("GetSample", { gallery, sample_id: sampleId });
  return call("GetSubject", { gallery, subject });
}
