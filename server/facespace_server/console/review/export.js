/** Sightings as a spreadsheet. */

import { call } from "../core/api.js";
import { save } from "../core/files.js";
import { isoDay } from "../core/words.js";
import { pagesFrom } from "../ui/paging.js";

/**
 * @param {Api.Request<Api.ListSightingsRequest>} filter
 * @param {string} of The day or the person, for the file's name.
 */
export function exportSightings(filter, of) {
  const rows = pagesFrom(
    (page_token) => call("ListSightings", { ...filter, page_token }),
    (reply) =>
      reply.sightings.map((each) => [localTime(each.time), each.subject ?? "", each.label]),
  );
  return saveCsv(`sightings-${of}.csv`, ["time", "name", "source"], rows);
}

/**
 * @param {Api.Request<Api.ListAttendanceRequest>} period
 * @param {string} day
 */
export function exportAttendance(period, day) {
  /** @param {Api.Attendance} each */
  const row = (each) => [
    each.subject,
    localTime(each.first_time),
    localTime(each.last_time),
    `${each.sightings}`,
  ];
  const rows = pagesFrom(
    (page_token) => call("ListAttendance", { ...period, page_token }),
    (reply) => reply.subjects.map(row),
  );
  return saveCsv(`attendance-${day}.csv`, ["name", "first seen", "last seen", "sightings"], rows);
}

/**
 * @param {string} name
 * @param {string[]} headings
 * @param {AsyncIterable<string[][]>} pages
 */
async function saveCsv(name, headings, pages) {
  const rows = [headings];
  for await (const page of pages) rows.push(...page);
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
