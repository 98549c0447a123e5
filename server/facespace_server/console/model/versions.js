/** The stored models side by side, and going back to one. */

import { href } from "../core/address.js";
import { call } from "../core/api.js";
import { h } from "../core/dom.js";
import { countPeople, dateAndTime, oneIn, percent } from "../core/words.js";
import { badge, button, linkButton, table } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { askedRate, likely } from "./rates.js";
import { METHODS } from "./training.js";

/** @import { View } from "../shell/screens.js" */

/**
 * @param {View} view
 * @param {Api.Model[]} models
 * @param {boolean} isTraining
 */
export function versions(view, models, isTraining) {
  const headings = ["Version", "Method", "Trained on", "Recognised", "Strangers named", "Actions"];
  const rows = models.map((model) => {
    const { version, active, report } = model;
    const reportLook = { small: true, label: `Report of version ${version}` };
    const useLook = { small: true, label: `Use version ${version}` };
    return [
      [
        `Version ${version} `,
        active && badge("In use", "good"),
        h("small", dateAndTime(model.create_time)),
      ],
      [recipeOf(model), h("small", `aims at ${oneIn(askedRate(model))} strangers`)],
      countPeople(report?.subjects ?? 0),
      rateCell(report?.recognition),
      rateCell(report?.false_match),
      [
        !active && !isTraining && button("Use", () => askToUse(view, version), useLook),
        !model.erasure_pending &&
          linkButton("Report", href("model/report", { version }), reportLook),
      ],
    ];
  });
  const caution =
    "Where two versions' likely ranges overlap, these photos do not show which is better.";
  return [table(headings, rows), models.length > 1 && h("small", caution)];
}

/** @param {Api.Model} model */
function recipeOf({ recipe, chosen }) {
  const method = recipe?.method ?? "auto";
  const rank = method !== "auto" && chosen?.rank.length && `rank ${chosen.rank.join("×")}`;
  return [METHODS[method], chosen?.descriptor, rank, recipe?.lda && "LDA"]
    .filter(Boolean)
    .join(", ");
}

/** @param {Api.Rate | null | undefined} rate */
function rateCell(rate) {
  return rate ? [percent(rate.value), likely(rate)] : h("span.faint", "Not measured");
}

/**
 * @param {View} view
 * @param {number} version
 */
function askToUse(view, version) {
  ask({
    title: `Use version ${version}?`,
    body: h(
      "p",
      "It will also recognise everyone who was enrolled after it was trained. ",
      "It then stays in use, however the gallery grows, until you next train.",
    ),
    confirm: "Use this version",
    async action() {
      await call("ActivateModel", { gallery: view.gallery, version });
      view.refresh();
    },
  });
}
