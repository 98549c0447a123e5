/** Numbers, times and lists, in words. */

const LANGUAGE = "en-GB";

/**
 * @param {number} number
 * @param {string} one
 * @param {string} [many]
 */
export function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString(LANGUAGE)} ${number === 1 ? one : many}`;
}

/** @param {number} number */
export function countPeople(number) {
  return count(number, "person", "people");
}

/** @param {number} share From 0 to 1. */
export function percent(share) {
  return share.toLocaleString(LANGUAGE, { style: "percent", maximumFractionDigits: 1 });
}

/**
 * Such as "1 in 200".
 * @param {number} share Above 0.
 */
export function oneIn(share) {
  return `1 in ${Math.round(1 / share).toLocaleString(LANGUAGE, { maximumSignificantDigits: 2 })}`;
}

/** @param {string[]} items */
export function listed(items) {
  return new Intl.ListFormat(LANGUAGE).format(items);
}

/** @param {string} text */
export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {string} label If it is a path, this gives the file's own name. */
export function shortLabel(label) {
  return label.split(/[/\\]/).at(-1) ?? "";
}

/** @typedef {Date | string | null} Moment The API gives times as text. */

/** @param {Moment} moment */
export function date(moment) {
  return moment ? new Date(moment).toLocaleDateString(LANGUAGE, { dateStyle: "medium" }) : "";
}

/** @param {Date} moment */
export function fullDate(moment) {
  return moment.toLocaleDateString(LANGUAGE, { dateStyle: "full" });
}

/** @param {Moment} moment */
export function time(moment) {
  return moment ? new Date(moment).toLocaleTimeString(LANGUAGE, { timeStyle: "short" }) : "";
}

/** @param {Moment} moment */
export function dateAndTime(moment) {
  return `${date(moment)}, ${time(moment)}`;
}

/**
 * The day in this computer's time zone, such as "2027-01-31".
 * @param {Date} moment
 */
export function isoDay(moment) {
  const parts = [moment.getFullYear(), moment.getMonth() + 1, moment.getDate()];
  return parts.map((part) => `${part}`.padStart(2, "0")).join("-");
}

/** Orders names as a person would: "Émile" beside "Emil", and "2" before "10". */
export const byName = new Intl.Collator(undefined, { numeric: true }).compare;

/** @param {number} times */
export function seen(times) {
  return times === 1 ? "Seen once" : `Seen ${count(times, "time")}`;
}
