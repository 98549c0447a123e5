/** What an empty gallery shows, and the warning that the server lacks its networks. */

import { call } from "../core/api.js";
import { h, prose } from "../core/dom.js";
import { may } from "../core/session.js";
import { button } from "../ui/controls.js";
import { acceptDrops } from "../ui/dropzone.js";
import { empty, notice } from "../ui/states.js";
import { startEnrolment } from "./enrolment.js";
import { photoSources } from "./photo-sources.js";

/** @import { View } from "../shell/screens.js" */
/** @import { Receiver } from "../ui/dropzone.js" */

const STEPS = [
  ["Add a photo", "Ask the person first: a face is personal data."],
  ["Give it a name", "Three to five photos of someone work better than one."],
  ["Try it", "Show another photo, or the webcam. Strangers stay unknown."],
];

/** @param {View} view */
export async function welcome(view) {
  if (!may("enroll")) return nobodyEnrolled(view);
  /** @type {Receiver} */
  const receive = (found) => startEnrolment(view.gallery, found);
  const steps = STEPS.map(([title, text]) => h("li", h("strong", title), h("p.faint", text)));
  const start = h(
    "section.card.welcome",
    h("h2", "Enrol your first person"),
    h("p.faint", "It takes about a minute. Drop photos here, or a folder for each person."),
    h("div.row.centre", photoSources(receive, { kind: "primary" })),
    h("ol.steps", steps),
  );
  return [await networksNotice(view), acceptDrops(start, receive)];
}

/**
 * For a screen that has nothing to work on yet.
 * @param {View} view
 */
export function nobodyEnrolled({ gallery }) {
  const enrol = button("Enrol someone", () => startEnrolment(gallery), { kind: "primary" });
  return may("enroll")
    ? empty(
        "people",
        "Nobody is enrolled yet",
        "Add a photo of someone, and give it a name.",
        enrol,
      )
    : empty("people", "Nobody is enrolled yet", "Your key cannot enrol. Ask for one that can.");
}

/**
 * Only an admin can ask the server. Other keys are told when they first enrol someone.
 * @param {View} view
 */
export async function networksNotice({ info }) {
  const holdsPhotos = (info?.framing ?? "photo") === "photo";
  if (!may("admin") || !holdsPhotos) return null;
  const server = await call("GetServer", {});
  return server.embedder ? null : missingNetworks();
}

export function missingNetworks() {
  const text =
    "Strangers are still refused, but so are most everyday photos of the people you enrol. " +
    "Run `facespace networks pull` on the server, and then train again under Model.";
  return notice("warning", h("strong", "The face networks are missing. "), prose(text));
}
