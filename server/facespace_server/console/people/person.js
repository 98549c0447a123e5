/** One person: their details and their photos. */

import { href, redirect } from "../core/address.js";
import { call, hasReason } from "../core/api.js";
import { h, named } from "../core/dom.js";
import { listing } from "../core/pages.js";
import { may } from "../core/session.js";
import { count, date, shortLabel } from "../core/words.js";
import { button, card, fileRow, linkButton } from "../ui/controls.js";
import { acceptDrops } from "../ui/dropzone.js";
import { face, jpeg, qualityBadge } from "../ui/faces.js";
import { paged } from "../ui/paging.js";
import { empty, later } from "../ui/states.js";
import { erasePerson, erasePhoto, mergePerson, movePhoto } from "./corrections.js";
import { editPerson } from "./edit.js";
import { startEnrolment } from "./enrolment.js";
import { morePhotos } from "./photo-sources.js";

/** @import { View } from "../shell/screens.js" */
/** @import { Receiver } from "../ui/dropzone.js" */

const PAGE = 24;

/** @param {View} view */
export async function personScreen(view) {
  const { gallery, info } = view;
  const person = await findPerson(gallery, view.parameters.name);
  if (!person) {
    const text = "They may have been renamed, merged or erased.";
    return empty(
      "person",
      "Nobody has this name",
      text,
      linkButton("See everyone", href("people")),
    );
  }
  /** @param {string} name */
  const showPerson = (name) =>
    name === person.name ? view.refresh() : redirect("people/person", { name });
  const showEveryone = () => redirect("people");
  const afterLosingPhoto = person.samples > 1 ? view.refresh : showEveryone;
  /** @type {Receiver} */
  const add = (found) =>
    startEnrolment(
      gallery,
      found.map((each) => ({ ...each, folder: person.name })),
    );

  const toolbar = h(
    "div.toolbar",
    h("p.faint.grow", `${count(person.samples, "photo")}, enrolled on ${date(person.create_time)}`),
    h(
      "div.row.person-actions",
      Boolean(info?.sighting_days) &&
        linkButton("Sightings", href("review", { person: person.name }), { icon: "review" }),
      button("Edit", () => editPerson(view, person, showPerson), { icon: "edit" }),
      button("Merge", () => mergePerson(view, person, showPerson), { icon: "merge" }),
      button("Erase", () => erasePerson(view, person, showEveryone), { icon: "erase" }),
    ),
  );
  const details = Object.entries(person.metadata).map(([name, value]) =>
    h("div", h("dt", named(name)), h("dd", named(value))),
  );
  const photos = card(
    "Photos",
    later(() =>
      paged(h("ul.tiles.photos"), photosOf(gallery, person), ({ sample, thumbnail }) =>
        photoTile(view, sample, thumbnail, afterLosingPhoto),
      ),
    ),
    may("enroll") && h("div.card-foot", morePhotos(add)),
  );
  return [
    toolbar,
    details.length > 0 && card("Details", h("dl.facts", details)),
    may("enroll") ? acceptDrops(photos, add) : photos,
  ];
}

/**
 * @param {string} gallery
 * @param {string} [subject]
 */
async function findPerson(gallery, subject) {
  if (!subject) return null;
  return call("GetSubject", { gallery, subject }).catch((error) => {
    if (!hasReason(error, "NOT_FOUND")) throw error;
    return null;
  });
}

/**
 * Pages of samples, each with its thumbnail if it is a picture.
 * @param {string} gallery
 * @param {Api.Subject} person
 */
function photosOf(gallery, person) {
  const request = { gallery, subject: person.name, page_size: PAGE };
  return listing("ListSamples", request, async ({ samples }) => {
    const sample_ids = samples.map((sample) => sample.id);
    const { thumbnails } = await call("ListThumbnails", { gallery, sample_ids, quality: true });
    const byId = new Map(thumbnails.map((each) => [each.sample_id, each]));
    return samples.map((sample) => ({ sample, thumbnail: byId.get(sample.id) }));
  });
}

/**
 * @param {View} view
 * @param {Api.Sample} sample
 * @param {Api.Thumbnail | undefined} thumbnail
 * @param {() => unknown} afterLosing
 */
function photoTile(view, sample, thumbnail, afterLosing) {
  const label = shortLabel(sample.label) || `Photo ${sample.id}`;
  const move = () => movePhoto(view, sample.id, afterLosing);
  const erase = () => erasePhoto(view, sample.id, afterLosing);
  return h(
    "li.tile",
    face(thumbnail && jpeg(thumbnail.jpeg)),
    h(
      "div.about",
      fileRow(label, { verb: "Erase", action: erase }),
      qualityBadge(thumbnail?.quality),
      button("Not this person", move, { kind: "quiet", small: true }),
    ),
  );
}
