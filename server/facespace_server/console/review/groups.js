/** Unknown faces, grouped by person, to be named or dismissed. */

import { remember } from "../core/address.js";
import { fill, h, prose } from "../core/dom.js";
import { listing } from "../core/pages.js";
import { may } from "../core/session.js";
import { count } from "../core/words.js";
import { button, checkbox, checkField } from "../ui/controls.js";
import { paged } from "../ui/paging.js";
import { empty, notice, show } from "../ui/states.js";
import { askToDismiss, askToName, FACES_SHOWN, GroupRow } from "./group.js";
import { sightingsAreOff } from "./sightings.js";

/** @import { View } from "../shell/screens.js" */

const PAGE = 20;

/** @param {View} view */
export async function groupsScreen(view) {
  if (!view.info?.sighting_days) return sightingsAreOff();
  const results = h("div.stack");
  const withLone = checkbox({ checked: Boolean(view.parameters.lone), onchange: draw });
  function draw() {
    remember({ lone: withLone.checked ? "yes" : "" });
    show(
      fill(results),
      () => groupList(view, withLone.checked ? 1 : 2),
      "Sorting the faces by person…",
    );
  }
  draw();
  const about = "Each row seems to be one person. Nobody is enrolled until you name them.";
  return [
    h(
      "div.toolbar",
      h("p.faint.grow", about),
      checkField(withLone, "Include faces seen only once"),
    ),
    results,
  ];
}

/**
 * @param {View} view
 * @param {number} smallest
 */
async function groupList(view, smallest) {
  const request = {
    gallery: view.gallery,
    min_size: smallest,
    sightings_per_group: FACES_SHOWN,
    crops: true,
    page_size: PAGE,
  };
  /** @type {GroupRow[]} */
  const rows = [];
  let [total, warning] = [0, ""];
  const pages = listing("ListGroups", request, (reply) => {
    total ||= reply.total_size;
    warning = reply.warning;
    return reply.groups;
  });
  const bar = selectionBar(view, rows, () => total);
  const list = await paged(h("ul.stack"), pages, (group) => {
    const row = new GroupRow(view, group, bar.update);
    rows.push(row);
    return row.element;
  });
  if (!list) {
    const text = "When someone unknown is seen more than once, they appear here.";
    return empty("done", "No unknown faces to name", text);
  }
  bar.update();
  return [warning && notice("warning", prose(warning)), bar.element, list];
}

/**
 * What can be done to several groups at once.
 * @param {View} view
 * @param {GroupRow[]} rows Those that are shown, which grow as the reader scrolls.
 * @param {() => number} total How many there were at first, shown or not.
 */
function selectionBar(view, rows, total) {
  const open = () => rows.filter((row) => !row.isSettled);
  const chosen = () => open().filter((row) => row.choice.checked);
  const all = checkbox({
    onchange() {
      for (const row of open()) row.choice.checked = all.checked;
      update();
    },
  });
  const status = h("p.faint.grow", { role: "status" });
  const actions = h(
    "div.row",
    may("enroll") &&
      button("Name as one person", () => askToName(view, chosen()), { kind: "primary" }),
    button("Dismiss", () => askToDismiss(chosen()), { label: "Dismiss the selected groups" }),
  );

  function update() {
    const [selected, left] = [chosen().length, total() - rows.length + open().length];
    all.checked = selected > 0 && selected === open().length;
    actions.hidden = !selected;
    fill(
      status,
      selected ? `${selected} of ${count(left, "group")} selected` : count(left, "group"),
    );
  }
  return { element: h("div.card.summary", checkField(all, "Select all"), status, actions), update };
}
