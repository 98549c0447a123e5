/** One sighting: looking at it, correcting who it shows, and erasing it. */

import { href } from "../core/address.js";
import { call } from "../core/api.js";
import { h, named } from "../core/dom.js";
import { dateAndTime } from "../core/words.js";
import { button, checkbox, checkField } from "../ui/controls.js";
import { ask, form, openDialog } from "../ui/dialog.js";
import { face, jpeg } from "../ui/faces.js";
import { nameField } from "../ui/name-field.js";
import { toast } from "../ui/toast.js";

/** @import { View } from "../shell/screens.js" */
/** @typedef {(now: Api.Sighting | null) => unknown} Changed Given null once it is erased. */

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
  const { gallery } = view;
  const name = nameField(view, "Who is it?", { ifNew: "Nobody has that name yet." });
  const isUnknown = checkbox({
    onchange() {
      name.input.disabled = isUnknown.checked;
    },
  });
  const fields = h(
    "div.stack.tight",
    name.element,
    subject && checkField(isUnknown, "Nobody who is enrolled", "It becomes an unknown face."),
  );
  ask({
    title: "Correct this sighting",
    body: [
      h("div.beside", face(jpeg(crop)), fields),
      h("p.faint", "This changes the record alone. No photo is enrolled."),
    ],
    confirm: "Correct it",
    async action() {
      const owner = isUnknown.checked ? undefined : name.input.value;
      const moved = await call("MoveSightings", { gallery, sighting_ids: [id], subject: owner });
      const now = await call("GetSighting", { gallery, sighting_id: moved.sighting_ids[0] });
      toast(now.subject ? ["Gave it to ", named(now.subject), "."] : "It is now an unknown face.");
      changed(now);
    },
  });
}
