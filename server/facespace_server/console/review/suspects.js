/** What the audit suspects, side by side, each with its remedy. */

import { personHref } from "../core/address.js";
import { call } from "../core/api.js";
import { h, named } from "../core/dom.js";
import { pagesOf } from "../core/pages.js";
import { erasePhoto, mergePerson, movePhoto } from "../people/corrections.js";
import { nobodyEnrolled } from "../people/welcome.js";
import { button, linkButton } from "../ui/controls.js";
import { personFace, problemsOf, sampleFace } from "../ui/faces.js";
import { paged } from "../ui/paging.js";
import { empty, later } from "../ui/states.js";

/** @import { Child } from "../core/dom.js" */
/** @import { View } from "../shell/screens.js" */
/** @typedef {{title: string, text: Child, faces: Node[], remedies: Node[]}} Suspect */
/** @typedef {(view: View, finding: Api.Finding) => Suspect} Describe */

const PAGE = 12;

/** @type {Record<string, Describe>} */
const KINDS = { mislabel: wrongName, same_person: twoNames, poor_sample: poorPhoto };

/** @param {View} view */
export async function suspectsScreen(view) {
  if (!view.info?.subjects) return nobodyEnrolled(view);
  return later(async () => {
    const { findings } = await call("AuditGallery", { gallery: view.gallery });
    const list = await paged(h("ul.stack"), pagesOf(findings, PAGE), (finding) => {
      const { title, text, faces, remedies } = KINDS[finding.kind](view, finding);
      const about = h(
        "div.stack.tight",
        h("h2", title),
        h("p.faint", text),
        h("div.row", remedies),
      );
      return h("li.card.suspect", h("div.line-up", faces), about);
    });
    const allWell =
      "No photo seems to be under the wrong name or too poor to use, " +
      "and nobody seems to be enrolled twice.";
    if (!list) return empty("done", "No mistakes found", allWell);
    return [h("p.faint", "These may be mistakes, the likeliest first. Trust your own eyes."), list];
  }, "Checking the enrolled photos…");
}

/** @type {Describe} */
function wrongName(view, { subject, other_subject: other, sample_id: id }) {
  const { gallery, refresh } = view;
  return {
    title: "Under the wrong name?",
    text: ["This photo is filed under ", named(subject), ", but looks like ", named(other), "."],
    faces: [
      captioned(personFace(gallery, subject, id), subject),
      h("figure.suspected", sampleFace(gallery, id), h("figcaption", "This photo")),
      captioned(personFace(gallery, other), other),
    ],
    remedies: [
      button(["Move it to ", named(other)], () => movePhoto(view, id, refresh, other)),
      button("Erase it", () => erasePhoto(view, id, refresh), { kind: "quiet" }),
    ],
  };
}

/** @type {Describe} */
function twoNames(view, { subject, other_subject: other, sample_id: id }) {
  const { gallery, refresh } = view;
  /** @type {(leaving: string, staying: string) => Node} */
  const keep = (leaving, staying) =>
    button(["Merge as ", named(staying)], () =>
      mergePerson(view, { name: leaving }, refresh, staying),
    );
  return {
    title: "One person with two names?",
    text: ["Most photos of ", named(subject), " and ", named(other), " match each other."],
    faces: [
      captioned(sampleFace(gallery, id), subject),
      captioned(personFace(gallery, other), other),
    ],
    remedies: [keep(other, subject), keep(subject, other)],
  };
}

/** @type {Describe} */
function poorPhoto(view, { subject, sample_id: id, quality, usable_samples }) {
  const erase = () => erasePhoto(view, id, view.refresh);
  const effect = usable_samples
    ? "It does not help to recognise them."
    : "They have no better one, and so cannot be recognised.";
  return {
    title: "A poor photo",
    text: [
      "This photo of ",
      named(subject),
      ` is ${quality ? problemsOf(quality) : "poor"}. ${effect}`,
    ],
    faces: [captioned(sampleFace(view.gallery, id), subject)],
    remedies: [
      linkButton("Add a better one", personHref(subject)),
      button("Erase it", erase, { kind: "quiet" }),
    ],
  };
}

/**
 * @param {Node} picture
 * @param {string} name
 */
function captioned(picture, name) {
  return h("figure", picture, h("figcaption", h("a", { href: personHref(name) }, named(name))));
}
