/** Sightings as a spreadsheet. */

import { save } from "../core/files.js";
import { everything, listing } from "../core/pages.js";
import { isoDay } from "../core/words.js";

/**
 * @param {Api.Request<Api.ListSightingsRequest>} filter
 * @param {string} of The day or the person, for the file's name.
 */
export async function exportSightings(filter, of) {
  const sightings = await everything(listing("ListSightings", filter, (reply) => reply.sightings));
  const rows = sightings.map((each) => [localTime(each.time), each.subject ?? "", each.label]);
  saveCsv(`sightings-${of}.csv`, [["time", "name", "source"], ...rows]);
}

/**
 * @param {Api.Request<Api.ListAttendanceRequest>} period
 * @param {string} day
 */
export async function exportAttendance(period, day) {
  const people = await everything(listing("ListAttendance", period, (reply) => reply.subjects));
  const rows = people.map((each) => [
    each.subject,
    localTime(each.first_time),
    localTime(each.last_time),
    `${each.sightings}`,
  ]);
  saveCsv(`attendance-${day}.csv`, [["name", "first seen", "last seen", "sightings"], ...rows]);
}

/**
 * @param {string} name
 * @param {string[][]} rows
 */
function saveCsv(name, rows) {
  const lines = rows.map((row) => `${row.map(cell).join(",")}\r\n`);
  // Without the byte order mark, Excel does not read the file as UTF-8.
  save(new Blob(["\uFEFF", ...lines], { type: "text/csv" }), name);
}

/** @param {string} text */
function cell(text) {
  const inert = /^\s*[=+\-@]/.test(text) ? `'${text}` : text; // A spreadsheet would run it.
  return `"${inert.replaceAll('"', '""')}"`;
}

/**
 * Such as "2027-01-31 09:05:00", which spreadsheets read as a time.
 * @param {string | null} text
 */
function localTime(text) {
  const moment = new Date(text ?? 0);
  return `${isoDay(moment)} ${moment.toLocaleTimeString("en-GB")}`;
}
