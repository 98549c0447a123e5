/** The screen on which photos are given names and enrolled. */

import { personHref } from "../core/address.js";
import { h, named } from "../core/dom.js";
import { pagesOf } from "../core/pages.js";
import { may } from "../core/session.js";
import { button, checkbox, checkField } from "../ui/controls.js";
import { acceptDrops, dropHint } from "../ui/dropzone.js";
import { nameField } from "../ui/name-field.js";
import { paged } from "../ui/paging.js";
import { show } from "../ui/states.js";
import { photoTile } from "./enrol-photo.js";
import { enrolmentSummary } from "./enrol-summary.js";
import { enrolmentOf, isWaiting, needsLook } from "./enrolment.js";
import { morePhotos, photoSources } from "./photo-sources.js";
import { missingNetworks } from "./welcome.js";

/** @import { View } from "../shell/screens.js" */
/** @import { Receiver } from "../ui/dropzone.js" */
/** @import { Enrolment, Person, Photo } from "./enrolment.js" */

const PEOPLE_AT_ONCE = 20;
const FEW_PHOTOS = 12; // More than these are worth a filter.

/** @param {View} view */
export async function enrolScreen(view) {
  const { gallery, signal } = view;
  const enrolment = enrolmentOf(gallery);
  const summary = enrolmentSummary(view, enrolment);
  const list = h("div.stack");
  const onlyProblems = checkbox({ checked: true, onchange: drawAll });
  const filter = checkField(onlyProblems, "Show only the photos that need a look");
  /** @type {Receiver} */
  const receive = (found) => enrolment.add(found);
  const more = morePhotos(receive);
  const advice = "Photos in a folder are given the folder's name. Ask each person's consent first.";
  const start = dropHint("Drop photos or folders here", advice, photoSources(receive));
  const [networks, work] = [missingNetworks(), h("div.stack", summary.element, filter, list, more)];
  /** @type {Map<Photo, HTMLElement>} Those that are on the page. */
  const tiles = new Map();

  /** @param {Photo} photo */
  function drawTile(photo) {
    const tile = photoTile(view, enrolment, photo);
    tiles.get(photo)?.replaceWith(tile);
    tiles.set(photo, tile);
    return tile;
  }

  function drawAll() {
    const { photos, isRunning, lacksNetworks } = enrolment;
    start.hidden = photos.length > 0;
    work.hidden = !photos.length;
    networks.hidden = !lacksNetworks;
    more.hidden = isRunning;
    filter.hidden = isRunning || photos.length <= FEW_PHOTOS || !photos.some(needsLook);
    const isFiltered = !filter.hidden && onlyProblems.checked;
    /** @param {Photo} photo */
    const isShown = (photo) => !isFiltered || needsLook(photo) || isWaiting(photo);
    /** @param {Person} person */
    const row = (person) =>
      h(
        "section.card",
        nameOf(view, enrolment, person, summary.submit),
        h("ul.tiles.photos", person.photos.filter(isShown).map(drawTile)),
      );
    const people = enrolment.people.filter((person) => person.photos.some(isShown));
    // As many as were shown, so that the reader keeps their place.
    const atOnce = Math.max(PEOPLE_AT_ONCE, list.querySelectorAll("section").length);
    tiles.clear();
    show(list, () => paged(h("div.stack"), pagesOf(people, atOnce), row));
    summary.draw();
  }

  /** @param {Event} event */
  function drawProgress(event) {
    for (const photo of /** @type {CustomEvent<Photo[]>} */ (event).detail) {
      if (tiles.has(photo)) drawTile(photo);
    }
    summary.draw();
  }

  enrolment.addEventListener("change", drawAll, { signal });
  enrolment.addEventListener("progress", drawProgress, { signal });
  drawAll();
  return acceptDrops(h("div.stack", networks, start, work), receive);
}

/**
 * A person's name, which can be changed until a photo is enrolled under it.
 * @param {View} view
 * @param {Enrolment} enrolment
 * @param {Person} person
 * @param {() => void} submit
 */
function nameOf(view, enrolment, person, submit) {
  if (enrolment.isRunning || person.photos.some((photo) => photo.sample)) {
    const canOpen = may("manage") && !enrolment.isRunning;
    const name = named(person.name);
    return h("h2", canOpen ? h("a", { href: personHref(person.name) }, name) : name);
  }
  const isAlone = enrolment.people.length === 1;
  const name = nameField(view, "Name", { value: person.name });
  name.input.addEventListener("input", () => {
    person.name = name.input.value;
  });
  name.input.addEventListener("keydown", (event) => {
    if (isAlone && event.key === "Enter" && !event.isComposing) submit();
  });
  if (!person.name) setTimeout(() => name.input.focus());
  const fileNames = new Set(person.photos.map(({ file }) => file.name));
  const canSplit = fileNames.size > 1 && (isAlone || !person.name);
  const split = () => enrolment.split(person);
  return h(
    "div.name-row",
    name.element,
    canSplit && button("Different people? Use the file names", split, { small: true }),
  );
}
