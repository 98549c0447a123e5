/** A model's measured rates, in plain words. */

import { h } from "../core/dom.js";
import { oneIn, percent } from "../core/words.js";

export const USUAL_FALSE_MATCH_RATE = 0.01;

/** @param {Api.Model} model */
export function askedRate(model) {
  return model.recipe?.false_match_rate ?? USUAL_FALSE_MATCH_RATE;
}

/** @param {Api.Model} model */
export function rateCards(model) {
  const { recognition, false_match, rank1 } = model.report ?? {};
  const aim = `It aims for at most ${oneIn(askedRate(model))}.`;
  const needsPhotos = "Measuring this takes more people who have several photos.";
  /** @param {Api.Rate} rate */
  const inHundred = (rate) => `${Math.floor(100 * rate.value)} in 100`;
  /** @param {Api.Rate} rate */
  const strangers = ({ value }) =>
    value ? `About ${oneIn(value)} trial strangers was` : "No trial stranger was";
  return h(
    "dl.rates",
    rateCard(
      "Enrolled people recognised",
      recognition,
      recognition
        ? `${inHundred(recognition)} photos of enrolled people got the right name.`
        : needsPhotos,
    ),
    rateCard(
      "Strangers given a name",
      false_match,
      false_match
        ? `${strangers(false_match)} taken for someone. ${aim}`
        : `Measuring this takes more people. ${aim}`,
    ),
    rateCard(
      "Best guess is right",
      rank1,
      rank1
        ? `For ${inHundred(rank1)} photos the nearest person was the right one, named or not.`
        : needsPhotos,
    ),
  );
}

/**
 * @param {string} title
 * @param {Api.Rate | null | undefined} rate
 * @param {string} meaning
 */
function rateCard(title, rate, meaning) {
  const figure = rate
    ? [h("strong", percent(rate.value)), " ", likely(rate)]
    : h("strong.unmeasured", "Not measured");
  return h("div.card", h("dt", title), h("dd", figure), h("dd.meaning", meaning));
}

/** @param {Api.Rate} rate */
export function likely({ low, high }) {
  return h("small", `likely ${percent(low)} to ${percent(high)}`);
}
