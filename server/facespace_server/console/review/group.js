/** One group of unknown faces: naming it, taking faces out of it, and dismissing it. */

import { personHref } from "../core/address.js";
import { call } from "../core/api.js";
import { fill, h, named } from "../core/dom.js";
import { pagesOf } from "../core/pages.js";
import { may } from "../core/session.js";
import { count, date, seen } from "../core/words.js";
import { doubt } from "../people/enrol-photo.js";
import { button, checkbox, checkField } from "../ui/controls.js";
import { ask, form } from "../ui/dialog.js";
import { face, jpeg } from "../ui/faces.js";
import { nameField } from "../ui/name-field.js";
import { notice } from "../ui/states.js";
import { faceChoices } from "./choices.js";

/** @import { Child } from "../core/dom.js" */
/** @import { View } from "../shell/screens.js" */

export const FACES_SHOWN = 6;
const MOST_FACES_TO_PRUNE = 1000;

export class GroupRow {
  element = h("li");
  isSettled = false;

  /**
   * @param {View} view
   * @param {Api.Group} group
   * @param {() => void} changed Called when it is selected, or settled.
   */
  constructor(view, group, changed) {
    this.view = view;
    this.group = group;
    this.changed = changed;
    this.choice = checkbox({ onchange: changed });
    this.#draw();
  }

  /** @param {string} name */
  async name(name) {
    const request = { gallery: this.view.gallery, group_id: this.group.id, subject: name };
    const { subject, sample_ids, sightings, warnings } = await call("NameGroup", request);
    const doubts = new Map(
      warnings.map((warning) => [`${warning.kind} ${warning.subject}`, warning]),
    );
    const person = h("a", { href: personHref(subject) }, named(subject));
    const [photos, labelled] = [count(sample_ids.length, "photo"), count(sightings, "sighting")];
    this.#settle(
      doubts.size ? "warning" : "done",
      h("p", person, `: enrolled ${photos}, and named ${labelled}.`),
      [...doubts.values()].map((warning) => doubt(this.view, warning)),
    );
  }

  /** @param {boolean} erase */
  async dismiss(erase) {
    const request = { gallery: this.view.gallery, group_id: this.group.id, erase };
    const { sightings } = await call("DismissGroup", request);
    this.#settle("info", `${erase ? "Erased" : "Dismissed"} ${count(sightings, "face")}.`);
  }

  #draw() {
    const { size, sightings, first_time, last_time } = this.group;
    const days = [...new Set([date(first_time), date(last_time)])].join(" to ");
    const faces = h(
      "div.strip",
      sightings.map(({ crop }) => face(jpeg(crop))),
    );
    const actions = h(
      "div.row",
      size > 1 &&
        button(`See all ${size}`, () => this.#askToPrune(), { kind: "quiet", small: true }),
      button("Dismiss", () => askToDismiss([this]), { kind: "quiet", small: true }),
    );
    const heading = checkField(this.choice, [
      h("strong", seen(size)),
      h("span.faint", ` · ${days}`),
    ]);
    fill(
      this.element,
      h("div.card.group", heading, actions, faces, may("enroll") && this.#nameForm()),
    );
  }

  #nameForm() {
    const name = nameField(this.view, "Who is it?");
    return form([name.element], [h("button.button", "Name")], async () => {
      await this.name(name.input.value);
      // So that one group after another can be named from the keyboard.
      /** @type {HTMLElement | null | undefined} */
      const next = this.element.nextElementSibling?.querySelector("form input");
      next?.focus();
    });
  }

  #askToPrune() {
    const { gallery } = this.view;
    /** @param {number} most */
    const withFaces = (most) =>
      call("GetGroup", {
        gallery,
        group_id: this.group.id,
        crops: true,
        sightings_per_group: most,
      });
    const faces = faceChoices(async () => {
      const { sightings } = await withFaces(MOST_FACES_TO_PRUNE);
      return pagesOf(sightings, 200);
    });
    const hint = h("p.faint", "Tick each face that is not this person.");
    ask({
      title: "Is anyone else in this group?",
      body: h("div.stack.wide", hint, faces.element),
      confirm: "Take them out",
      action: async () => {
        const wrong = faces.tickedIds();
        await call("RemoveFromGroup", { gallery, sighting_ids: wrong });
        if (wrong.length === this.group.size)
          return this.#settle("info", `Dismissed ${count(wrong.length, "face")}.`);
        this.group = await withFaces(FACES_SHOWN);
        this.#draw();
      },
    });
  }

  /**
   * @param {"done" | "info" | "warning"} tone
   * @param {Child[]} outcome
   */
  #settle(tone, ...outcome) {
    this.isSettled = true;
    fill(this.element, notice(tone, ...outcome));
    this.changed();
  }
}

/**
 * @param {View} view
 * @param {GroupRow[]} rows
 */
export function askToName(view, rows) {
  const name = nameField(view, "Who is it?");
  const faces = rows.map((row) => face(jpeg(row.group.sightings[0].crop)));
  ask({
    title: `Name ${count(rows.length, "group")} as one person`,
    body: [h("div.shots", faces), name.element],
    confirm: "Name them",
    async action() {
      for (const row of rows) if (!row.isSettled) await row.name(name.input.value);
    },
  });
}

/** @param {GroupRow[]} rows */
export function askToDismiss(rows) {
  const erase = checkbox();
  ask({
    title: `Dismiss ${count(rows.length, "group")}?`,
    body: [
      h(
        "p",
        "These faces will not be offered again. If the same person " +
          "comes back, they make a new group.",
      ),
      checkField(erase, "Erase the sightings too", "Otherwise they are kept until they expire."),
    ],
    confirm: "Dismiss",
    async action() {
      for (const row of rows) if (!row.isSettled) await row.dismiss(erase.checked);
    },
  });
}
