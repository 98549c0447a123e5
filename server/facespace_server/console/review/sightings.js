/** Who was seen: on one day, or one person on every day. */

import { href, personHref, remember } from "../core/address.js";
import { fill, h, named } from "../core/dom.js";
import { listing } from "../core/pages.js";
import { may } from "../core/session.js";
import { date, fullDate, isoDay, seen, shortLabel, time } from "../core/words.js";
import { button, input, linkButton, select } from "../ui/controls.js";
import { face, jpeg } from "../ui/faces.js";
import { paged } from "../ui/paging.js";
import { empty, show } from "../ui/states.js";
import { exportAttendance, exportSightings } from "./export.js";
import { askToCorrectSeveral, openSighting } from "./sighting.js";

/** @import { View } from "../shell/screens.js" */
/** @typedef {Api.Request<Api.ListSightingsRequest>} Filter */

const PAGE = 48;
/** @type {[string, string][]} */
const LISTS = [
  ["", "Who came"],
  ["all", "Every sighting"],
  ["unknown", "Unknown faces only"],
];

/** @param {View} view */
export async function sightingsScreen(view) {
  if (!view.info?.sighting_days) return sightingsAreOff();
  const { person } = view.parameters;
  return person ? ofPerson(view, person) : ofDay(view);
}

export function sightingsAreOff() {
  const text =
    "Nothing is kept of the faces that are searched for. With sightings on, you see " +
    "who came each day, and can name people who keep coming.";
  const action = may("admin")
    ? linkButton("Turn sightings on", href("settings/sightings"), { kind: "primary" })
    : h("p.faint", "An admin can turn them on.");
  return empty("review", "Sightings are off", text, action);
}

/**
 * @param {View} view
 * @param {string} subject
 */
async function ofPerson(view, subject) {
  const filter = { gallery: view.gallery, subject };
  const title = h(
    "h2.grow",
    "Every sighting of ",
    h("a", { href: personHref(subject) }, named(subject)),
  );
  const exporting = button("Export", () => exportSightings(filter, subject), { icon: "download" });
  return [
    h("div.toolbar", title, h("div.row", linkButton("See everyone", href("review")), exporting)),
    (await sightingTiles(view, filter)) ??
      empty("review", "Not seen", "There is no sighting of this person."),
  ];
}

/** @param {View} view */
function ofDay(view) {
  const { gallery, parameters } = view;
  const today = isoDay(new Date());
  const day = input({
    type: "date",
    value: parameters.day ?? today,
    "aria-label": "Day",
    onchange: draw,
  });
  const list = select(LISTS, parameters.list, { "aria-label": "Show", onchange: draw });
  const results = h("div.stack");

  /** The start of the chosen day, or of one so many days later, in this computer's time zone. */
  function midnight(later = 0) {
    const moment = new Date(`${day.value || today}T00:00`);
    moment.setDate(moment.getDate() + later);
    return moment;
  }
  const period = () => ({
    gallery,
    since: midnight().toISOString(),
    until: midnight(1).toISOString(),
  });
  const filter = () => ({ ...period(), known: list.value === "unknown" ? false : undefined });

  function draw() {
    remember({ day: day.value === today ? "" : day.value, list: list.value });
    show(results, async () => {
      const tiles = await (list.value ? sightingTiles(view, filter()) : attendanceTiles(period()));
      const title = list.value ? "No sightings on this day" : "Nobody was recognised on this day";
      const text = "Faces appear here when a camera or an app asks who they are.";
      return [h("h2", fullDate(midnight())), tiles ?? empty("review", title, text)];
    });
  }

  /** @param {number} days */
  function step(days) {
    day.value = isoDay(midnight(days));
    draw();
  }
  const exportList = () =>
    list.value ? exportSightings(filter(), day.value) : exportAttendance(period(), day.value);

  draw();
  const days = h(
    "div.row.days",
    button("", () => step(-1), { icon: "back", label: "The day before" }),
    day,
    button("", () => step(1), { icon: "forward", label: "The day after" }),
  );
  return [
    h("div.toolbar", days, h("div.grow", list), button("Export", exportList, { icon: "download" })),
    results,
  ];
}

/** @param {Api.Request<Api.ListAttendanceRequest>} period */
function attendanceTiles(period) {
  const request = { ...period, crops: true, page_size: PAGE };
  const pages = listing("ListAttendance", request, (reply) => reply.subjects);
  return paged(h("ul.tiles"), pages, ({ subject, sightings, first_time, last_time, latest }) => {
    const times = [...new Set([time(first_time), time(last_time)])].join(" – ");
    const link = h(
      "a.tile",
      { href: href("review", { person: subject }) },
      face(latest && jpeg(latest.crop)),
      h("strong", named(subject)),
      h("small", times),
      h("small", seen(sightings)),
    );
    return h("li", link);
  });
}

/**
 * @param {View} view
 * @param {Filter} filter
 */
async function sightingTiles(view, filter) {
  const request = { ...filter, crops: true, page_size: PAGE };
  const pages = listing("ListSightings", request, (reply) => reply.sightings);

  /** @param {Api.Sighting} sighting */
  function isListed({ subject }) {
    return filter.subject ? subject === filter.subject : filter.known !== false || !subject;
  }

  /**
   * @param {HTMLLIElement} item
   * @param {Api.Sighting} sighting
   */
  function drawTile(item, sighting) {
    const { subject, label, crop } = sighting;
    /** @param {Api.Sighting | null} now */
    const changed = (now) => (now && isListed(now) ? drawTile(item, now) : item.remove());
    const tile = h(
      "button.tile",
      { onclick: () => openSighting(view, sighting, changed) },
      face(jpeg(crop)),
      h("strong", filter.subject ? date(sighting.time) : named(subject ?? "Unknown")),
      h("small", time(sighting.time)),
      h("small", { title: label }, named(shortLabel(label))),
    );
    return fill(item, tile);
  }

  const tiles = await paged(h("ul.tiles"), pages, (sighting) => drawTile(h("li"), sighting));
  const correct = button("Correct several", () => askToCorrectSeveral(view, pages), {
    small: true,
  });
  const hint = h("p.faint.grow", "Open a sighting to correct or erase it.");
  return tiles && [h("div.row", hint, correct), tiles];
}
