/** How well a gallery's model does, and what it has learnt. */

import { href } from "../core/address.js";
import { call, download } from "../core/api.js";
import { h, prose } from "../core/dom.js";
import { sleep } from "../core/timing.js";
import { count, countPeople, dateAndTime } from "../core/words.js";
import { networksNotice, nobodyEnrolled } from "../people/welcome.js";
import { button, card, disclosure, linkButton } from "../ui/controls.js";
import { loadImage } from "../ui/picture.js";
import { empty, later, notice } from "../ui/states.js";
import { rateCards } from "./rates.js";
import { runProgress } from "./run.js";
import { askToTrain } from "./training.js";
import { versions } from "./versions.js";

/** @import { View } from "../shell/screens.js" */

const PINNED = "This version was brought back by hand, so it stays until you next train.";
const TAINTED = "This model learnt from someone who has since been erased. It is being replaced.";

/** @param {View} view */
export async function modelScreen(view) {
  const { gallery, info } = view;
  if (!info?.subjects) return nobodyEnrolled(view);
  const [{ models }, { runs }] = await Promise.all([
    call("ListModels", { gallery }),
    call("ListRuns", { gallery }),
  ]);
  const [model, run] = [models.find((each) => each.active), runs.at(0)];
  const isTraining = run?.state === "running";
  if (model?.erasure_pending && !isTraining) sleep(2).then(view.refresh); // A refit is due.
  const failure = run?.state === "failed" && prose(run.failure?.message ?? "");
  const status = [
    isTraining && runProgress(view, run),
    failure && notice("warning", h("strong", "The last training failed. "), failure),
  ];
  const train = !isTraining && button("Train", () => askToTrain(view, model), { kind: "primary" });
  const history = models.length > 0 && card("Versions", versions(view, models, isTraining));

  if (!model?.report) {
    const text =
      "One is trained by itself when you first identify someone. You can also train it now.";
    const untrained =
      !isTraining && h("div.card", empty("model", "There is no model yet", text, train));
    return [await networksNotice(view), status, untrained, history];
  }
  const { report, version, erasure_pending } = model;
  const size = `${countPeople(report.subjects)} and ${count(report.samples, "photo")}`;
  const origin = `Version ${version} was trained on ${size}, on ${dateAndTime(model.create_time)}.`;
  return [
    h(
      "div.toolbar",
      h("p.faint.grow", origin),
      h("div.row", !erasure_pending && linkButton("Read the report", href("model/report")), train),
    ),
    status,
    info.pinned && notice("info", PINNED),
    rateCards(model),
    report.notes.map((note) => notice("info", prose(note))),
    erasure_pending ? notice("info", TAINTED) : eigenfaces(info, report),
    history,
  ];
}

/**
 * @param {Api.Gallery} info
 * @param {Api.Report} report
 */
function eigenfaces({ name, framing }, report) {
  const text =
    "The first picture is the average of the enrolled faces. The others are its eigenfaces: " +
    "the patterns of light and dark in which those faces differ most, the strongest first.";
  const isDrawn = framing !== "tensor";
  async function sheet() {
    const image = await loadImage(await download("DrawEigenfaces", { gallery: name, count: 19 }));
    if (image) image.alt = "The average face and the eigenfaces";
    return image;
  }
  return h(
    "section.card.eigenfaces",
    h(
      "div.stack.tight",
      h("h2", "What it has learnt"),
      isDrawn && h("p", text),
      disclosure("Technical details", () => h("p.faint", prose(report.summary))),
    ),
    isDrawn && later(sheet),
  );
}
