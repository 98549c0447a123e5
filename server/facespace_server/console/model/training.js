/** Asking for a training, with any recipe. The server says which combinations make no sense. */

import { call } from "../core/api.js";
import { h } from "../core/dom.js";
import { oneIn } from "../core/words.js";
import { checkbox, checkField, disclosure, field, input, select } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { askedRate, USUAL_FALSE_MATCH_RATE } from "./rates.js";

/** @import { View } from "../shell/screens.js" */

/** @type {Record<string, string>} */
export const METHODS = {
  auto: "Automatic",
  pca: "PCA",
  "2dpca": "2DPCA",
  bdpca: "BDPCA",
  mpca: "MPCA",
};
const DESCRIPTORS = ["pixels", "texture", "network", "fused"];
const METRICS = ["euclidean", "cosine", "amd", "mad"];
const RATES = [0.05, USUAL_FALSE_MATCH_RATE, 0.001, 0.0001];

/** @type {[keyof Api.Recipe, string, string][]} */
const NUMBERS = [
  ["energy", "Energy", "Instead of a rank, such as 0.95."],
  ["keep", "Features to keep", "Those that best tell people apart."],
  ["iterations", "Iterations", "For MPCA."],
  ["p", "Exponent", "For the amd metric."],
];
/** @type {[keyof Api.Recipe, string][]} */
const SWITCHES = [
  ["lda", "Follow it with LDA"],
  ["class_means", "Use each person's mean"],
  ["colour", "Keep the colour"],
  ["standardize", "Standardise each input"],
];

/**
 * @param {View} view
 * @param {Api.Model} [current]
 */
export function askToTrain(view, current) {
  const rateNow = current ? askedRate(current) : USUAL_FALSE_MATCH_RATE;
  const rates = [...new Set([...RATES, rateNow])].sort((one, other) => other - one);
  const rate = select(
    rates.map((each) => [`${each}`, `At most ${oneIn(each)}`]),
    `${rateNow}`,
  );
  const method = select(Object.entries(METHODS));
  const rank = input({ pattern: "\\s*\\d+(\\s*[x×,]\\s*\\d+)*\\s*", placeholder: "Automatic" });
  const rankField = field("Rank", rank, "Such as 40, or 18x4 for BDPCA.");
  const [descriptor, activate] = [optional(DESCRIPTORS), checkbox({ checked: true })];
  const classic = classicOptions();
  function fitMethod() {
    for (const part of [rankField, classic.element]) part.hidden = method.value === "auto";
  }
  method.addEventListener("change", fitMethod);
  fitMethod();

  const stricter = "A stricter limit also turns more enrolled people away.";
  const automatic = "Automatic is best for recognising people. The others are for study.";
  const useIt = checkField(activate, "Use it as soon as it is ready");
  const more = h("div.stack", field("Descriptor", descriptor), classic.element, useIt);
  ask({
    title: "Train a new model",
    body: [
      h("p.faint", "People are still recognised while it trains."),
      field("Strangers given a name", rate, stricter),
      field("Method", method, automatic),
      rankField,
      disclosure("More options", () => more),
    ],
    confirm: "Start training",
    async action() {
      const sizes = rank.value.match(/\d+/g)?.map(Number);
      const recipe = {
        method: method.value,
        descriptor: descriptor.value || null,
        false_match_rate: Number(rate.value),
        ...(method.value !== "auto" && { ...classic.read(), rank: sizes }),
      };
      await call("Train", { gallery: view.gallery, recipe, activate: activate.checked });
      view.refresh();
    },
  });
}

/** What only a named method takes. */
function classicOptions() {
  const metric = optional(METRICS);
  const numbers = NUMBERS.map(() => input({ type: "number", min: 0, step: "any" }));
  const switches = SWITCHES.map(() => checkbox());
  const element = h(
    "div.fields",
    NUMBERS.map(([, label, hint], index) => field(label, numbers[index], hint)),
    SWITCHES.map(([, label], index) => checkField(switches[index], label)),
    field("Metric", metric),
  );
  /** @returns {Api.Request<Api.Recipe>} */
  const read = () => ({
    metric: metric.value || null,
    ...Object.fromEntries(NUMBERS.map(([name], index) => [name, numbers[index].value || null])),
    ...Object.fromEntries(SWITCHES.map(([name], index) => [name, switches[index].checked])),
  });
  return { element, read };
}

/** @param {string[]} choices */
function optional(choices) {
  return select(["", ...choices].map((each) => [each, each || "Automatic"]));
}
