/** Everyone who is enrolled, in a grid. */

import { personHref, remember } from "../core/address.js";
import { call } from "../core/api.js";
import { h, named } from "../core/dom.js";
import { listing, pagesOf } from "../core/pages.js";
import { may } from "../core/session.js";
import { afterPause } from "../core/timing.js";
import { byName, count, countPeople } from "../core/words.js";
import { button, input } from "../ui/controls.js";
import { acceptDrops } from "../ui/dropzone.js";
import { sampleFace } from "../ui/faces.js";
import { icon } from "../ui/icons.js";
import { paged } from "../ui/paging.js";
import { empty, show } from "../ui/states.js";
import { startEnrolment } from "./enrolment.js";
import { networksNotice, welcome } from "./welcome.js";

/** @import { View } from "../shell/screens.js" */

const PAGE = 60;
const MOST_SORTED = 1000; // What one call can list. More stay in the order of their enrolment.

/** @param {View} view */
export async function peopleScreen(view) {
  const { gallery, info, parameters } = view;
  if (!info?.subjects) return welcome(view);

  const results = h("div.stack");
  const search = input({
    type: "search",
    value: parameters.search,
    maxlength: 256,
    placeholder: "Search by name",
    "aria-label": "Search by name",
    oninput: afterPause(() => {
      if (view.signal.aborted) return;
      remember({ search: search.value });
      show(results, () => grid(info, search.value.trim()));
    }),
  });
  show(results, () => grid(info, search.value.trim()));

  const screen = h(
    "div.stack",
    await networksNotice(view),
    h(
      "div.toolbar",
      h("div.search", icon("search"), search),
      h("p.faint.grow", `${countPeople(info.subjects)}, ${count(info.samples, "photo")}`),
      may("enroll") &&
        button("Enrol people", () => startEnrolment(gallery), { kind: "primary", icon: "add" }),
    ),
    results,
  );
  return may("enroll") ? acceptDrops(screen, (found) => startEnrolment(gallery, found)) : screen;
}

/**
 * @param {Api.Gallery} info
 * @param {string} text Part of a name.
 */
async function grid(info, text) {
  const pages = await peopleIn(info, text);
  return (
    (await paged(h("ul.tiles"), pages, (person) => tile(info.name, person))) ??
    empty("search", "Nobody by that name", ["No name contains “", named(text), "”."])
  );
}

/**
 * @param {Api.Gallery} info
 * @param {string} text Part of a name.
 */
async function peopleIn(info, text) {
  const request = { gallery: info.name, name_contains: text };
  if (info.subjects > MOST_SORTED) {
    return listing("ListSubjects", { ...request, page_size: PAGE }, (reply) => reply.subjects);
  }
  const { subjects } = await call("ListSubjects", request);
  subjects.sort((one, other) => byName(one.name, other.name));
  return pagesOf(subjects, PAGE);
}

/**
 * @param {string} gallery
 * @param {Api.Subject} person
 */
function tile(gallery, person) {
  return h(
    "li",
    h(
      "a.tile",
      { href: personHref(person.name) },
      sampleFace(gallery, person.first_sample_id),
      h("strong", named(person.name)),
      h("small", count(person.samples, "photo")),
    ),
  );
}
