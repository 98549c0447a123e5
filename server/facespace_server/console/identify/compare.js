/** Whether two photos show one person. */

import { call } from "../core/api.js";
import { fill, h, prose } from "../core/dom.js";
import { asImage } from "../core/files.js";
import { acceptDrops, chooser, dropHint } from "../ui/dropzone.js";
import { qualityBadge } from "../ui/faces.js";
import { loadImage, markedPhoto } from "../ui/picture.js";
import { notice, show } from "../ui/states.js";
import { likeness } from "./answers.js";

/** @import { Receiver } from "../ui/dropzone.js" */

/** @type {(File | undefined)[]} They are kept for the back button. */
const files = [undefined, undefined];

export async function compareScreen() {
  const verdict = h("div.stack", { role: "status" });
  const sides = [side(0, "the first photo", compare), side(1, "the second photo", compare)];

  function compare() {
    const [one, other] = files;
    for (const each of sides) each.draw(null);
    if (!one || !other) {
      fill(verdict, h("p.faint", "Nobody needs to be enrolled for this, and nothing is stored."));
      return;
    }
    show(fill(verdict), () => answer(one, other), "Comparing…");
  }

  /**
   * @param {File} one
   * @param {File} other
   */
  async function answer(one, other) {
    const [first, second] = [await asImage(one), await asImage(other)];
    const reply = await call("Compare", { first, second });
    const isOutdated = one !== files[0] || other !== files[1];
    if (!isOutdated) await Promise.all([sides[0].draw(reply.first), sides[1].draw(reply.second)]);
    return verdictCard(reply);
  }

  compare();
  return [h("div.halves", sides[0].element, sides[1].element), verdict];
}

/**
 * @param {number} index
 * @param {string} what
 * @param {() => void} changed
 */
function side(index, what, changed) {
  /** @type {Receiver} */
  const receive = ([{ file }]) => {
    files[index] = file;
    changed();
  };
  const element = acceptDrops(h("div.stack.tight"), receive);

  /** @param {Api.ComparedFace | null} face */
  function draw(face) {
    const file = files[index];
    return show(element, async () => {
      if (!file) {
        const choose = chooser("Choose", "one", receive, { label: `Choose ${what}` });
        return dropHint(`Drop ${what}`, "", choose);
      }
      const marks = face?.box ? [{ box: face.box }] : [];
      const change = chooser("Change", "one", receive, { small: true, label: `Change ${what}` });
      return [
        markedPhoto(await loadImage(file), marks),
        h("div.row.centre", change, qualityBadge(face?.quality)),
      ];
    });
  }
  return { element, draw };
}

/** @param {Api.Comparison} comparison */
function verdictCard({ outcome, chance, distance, threshold, explanation, warning }) {
  const wasCompared = chance !== null && distance !== null;
  let title = wasCompared ? "Not alike enough to be the same person" : "These cannot be compared";
  if (outcome === "match") title = "The same person";
  return [
    h(
      `div.card.answer.verdict.${outcome === "match" ? "good" : "warning"}`,
      h("h2", title),
      h("p.faint", explanation),
      wasCompared && likeness(distance, threshold),
    ),
    warning && notice("warning", prose(warning)),
  ];
}
