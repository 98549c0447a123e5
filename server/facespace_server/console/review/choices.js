/** Sightings' faces, of which the reader ticks some. */

import { h, named } from "../core/dom.js";
import { dateAndTime } from "../core/words.js";
import { checkbox } from "../ui/controls.js";
import { face, jpeg } from "../ui/faces.js";
import { paged } from "../ui/paging.js";
import { later } from "../ui/states.js";

/** @import { Pages } from "../core/pages.js" */

/** @param {() => Promise<Pages<Api.Sighting>>} load */
export function faceChoices(load) {
  /** @type {Set<number>} */
  const ticked = new Set();

  /** @param {Api.Sighting} sighting */
  function choice({ id, subject, crop, time }) {
    const onchange = () => ticked.delete(id) || ticked.add(id);
    const box = checkbox({ onchange, "aria-label": `The face of ${dateAndTime(time)}` });
    return h("label.choice", face(jpeg(crop)), box, subject && h("small", named(subject)));
  }

  function tickedIds() {
    if (!ticked.size) throw new Error("No face is ticked.");
    return [...ticked];
  }

  const faces = later(async () => paged(h("div.choices"), await load(), choice));
  // The list's end must scroll out of sight with the faces, or every page would be fetched.
  return { element: h("div.scroller", faces), tickedIds };
}
