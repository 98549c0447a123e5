/** Looking at a sighting, erasing it, and correcting who it or several show. */

import { href } from "../core/address.js";
import { call } from "../core/api.js";
import { h, named } from "../core/dom.js";
import { count, dateAndTime } from "../core/words.js";
import { button, checkbox, checkField } from "../ui/controls.js";
import { ask, form, openDialog } from "../ui/dialog.js";
import { face, jpeg } from "../ui/faces.js";
import { nameField } from "../ui/name-field.js";
import { toast } from "../ui/toast.js";
import { faceChoices } from "./choices.js";

/** @import { Pages } from "../core/pages.js" */
/** @import { View } from "../shell/screens.js" */
/** @typedef {(now: Api.Sighting | null) => unknown} Changed Given null once it is erased. */

const RECORD_ALONE = "This changes the record alone. No photo is enrolled.";

/**
 * @param {View} view
 * @param {Api.Sighting} sighting
 * @param {Changed} changed
 */
export function openSighting(view, sighting, changed) {
  const { id, subject, label, crop, time } = sighting;
  openDialog(named(subject ?? "An unknown face"), (close) => {
    function correct() {
      close();
      askWhoItIs(view, sighting, changed);
    }
    async function erase() {
      await call("DeleteSighting", { gallery: view.gallery, sighting_id: id });
      close();
      changed(null);
    }
    const about = h(
      "div.stack.tight",
      h("p", dateAndTime(time), label && [" · ", named(label)]),
      subject &&
        h("a", { href: href("review", { person: subject }) }, "Every sighting of ", named(subject)),
      h("div", button(subject ? "Not this person" : "Say who it is", correct, { small: true })),
      h("p.faint", "If it should not be kept, you can erase it for good."),
    );
    const cancel = button("Cancel", close);
    cancel.autofocus = true;
    const buttons = [cancel, h("button.button.danger", "Erase this sighting")];
    return form([h("div.beside", face(jpeg(crop)), about)], buttons, erase);
  });
}

/**
 * @param {View} view
 * @param {Api.Sighting} sighting
 * @param {Changed} changed
 */
function askWhoItIs(view, { id, subject, crop }, changed) {
  const correction = correctionFields(view, { offerUnknown: Boolean(subject) });
  ask({
    title: "Correct this sighting",
    body: [h("div.beside", face(jpeg(crop)), correction.element), h("p.faint", RECORD_ALONE)],
    confirm: "Correct it",
    async action() {
      const [sighting_id] = await correction.applyTo([id]);
      changed(await call("GetSighting", { gallery: view.gallery, sighting_id }));
    },
  });
}

/**
 * @param {View} view
 * @param {Pages<Api.Sighting>} pages Those to choose from.
 */
export function askToCorrectSeveral(view, pages) {
  const faces = faceChoices(async () => pages);
  const correction = correctionFields(view, { offerUnknown: true });
  const hint = h("p.faint", "Tick the faces of one person, and say who that is. ", RECORD_ALONE);
  ask({
    title: "Correct several sightings",
    body: h("div.stack.wide", hint, faces.element, correction.element),
    confirm: "Correct them",
    async action() {
      await correction.applyTo(faces.tickedIds());
      view.refresh();
    },
  });
}

/**
 * Asks who some sightings really show.
 * @param {View} view
 * @param {{offerUnknown: boolean}} options
 */
function correctionFields(view, { offerUnknown }) {
  const name = nameField(view, "Who is it?", { ifNew: "Nobody has that name yet." });
  const isUnknown = checkbox({
    onchange() {
      name.input.disabled = isUnknown.checked;
    },
  });

  /**
   * @param {number[]} sighting_ids
   * @returns {Promise<number[]>} The ids that they have now.
   */
  async function applyTo(sighting_ids) {
    const subject = isUnknown.checked ? undefined : name.input.value;
    const moved = await call("MoveSightings", { gallery: view.gallery, sighting_ids, subject });
    const some = count(sighting_ids.length, "sighting");
    toast(subject ? [`Gave ${some} to `, named(subject), "."] : `Marked ${some} as unknown.`);
    return moved.sighting_ids;
  }

  const unknown = offerUnknown && checkField(isUnknown, "Nobody who is enrolled");
  return { element: h("div.stack.tight", name.element, unknown), applyTo };
}
