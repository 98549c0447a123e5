/** Who is before the webcam, as the server decides once a visit. */

import { call, hasReason } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { may } from "../core/session.js";
import { sleep } from "../core/timing.js";
import { time } from "../core/words.js";
import { nobodyEnrolled } from "../people/welcome.js";
import { openCamera } from "../ui/camera.js";
import { button } from "../ui/controls.js";
import { cutOut } from "../ui/picture.js";
import { empty, failed, show } from "../ui/states.js";
import { headline, personLink, SOURCE_LABEL, toneOf } from "./answers.js";

/** @import { View } from "../shell/screens.js" */
/** @import { Camera } from "../ui/camera.js" */

const VISITS_SHOWN = 20;

/** @param {View} view */
export async function webcamScreen(view) {
  if (may("manage") && !view.info?.subjects) return nobodyEnrolled(view);
  const screen = h("div.stack");
  const kept = view.info?.sighting_days
    ? "This gallery keeps a sighting of each visit."
    : "The video is not stored.";
  const begin = button("Start the webcam", () => start(view, screen), {
    kind: "primary",
    icon: "camera",
  });
  const text = `Each face is followed, and named once the server is sure. ${kept}`;
  return fill(screen, h("div.card", empty("camera", "See who is there, live", text, begin)));
}

/**
 * @param {View} view
 * @param {HTMLElement} screen
 */
function start(view, screen) {
  async function live() {
    const failure = new AbortController();
    const signal = AbortSignal.any([view.signal, failure.signal]);
    const [camera, log] = [await openCamera(signal), visitLog()];
    watch(view.gallery, camera, signal, log.update).catch((error) => {
      failure.abort();
      const again = () => start(view, screen);
      fill(screen, failed(error, again));
    });
    return [
      h("div.toolbar", h("p.live.grow", "Live"), button("Stop the webcam", view.refresh)),
      h("div.split", camera.element, log.element),
    ];
  }
  show(fill(screen), live, "Waiting for the camera…");
}

/**
 * Send frames, one at a time and no faster than the server wants them, until `signal` aborts.
 * @param {string} gallery
 * @param {Camera} camera
 * @param {AbortSignal} signal
 * @param {(visit: Api.Visit, frame: HTMLCanvasElement) => void} report
 */
async function watch(gallery, camera, signal, report) {
  const now = () => performance.now() / 1000;
  let watch_id = "";
  while (!signal.aborted) {
    const [seconds, { canvas, file }] = [now(), await camera.capture()];
    try {
      const reply = await call("Watch", { gallery, watch_id, seconds, label: SOURCE_LABEL }, file);
      watch_id = reply.watch_id;
      camera.draw(reply.faces.flatMap(markOf));
      for (const visit of [...reply.faces, ...reply.visits]) report(visit, canvas);
      await sleep(reply.next_seconds - now());
    } catch (error) {
      // A server that restarts has forgotten the watch, so a new one is begun.
      const isForgotten = watch_id && hasReason(error, "NOT_FOUND");
      const isOverloaded = watch_id && hasReason(error, "UNAVAILABLE");
      if (!isForgotten && !isOverloaded && !hasReason(error, "UNREACHABLE")) throw error;
      if (isForgotten) watch_id = "";
      camera.draw([]);
      await sleep(1);
    }
  }
  // This ends the open visits now. Without it the server would end them by itself.
  if (watch_id) await call("Watch", { gallery, watch_id, end: true }).catch(() => {});
}

/** @param {Api.Visit} visit */
function markOf(visit) {
  if (!visit.box) return [];
  return visit.pending
    ? { box: visit.box, text: "Looking…" }
    : { box: visit.box, text: headline(visit), tone: toneOf(visit) };
}

/** The latest visits. Each is drawn again only when what is said of it changes. */
function visitLog() {
  const list = h("ul.answers", { "aria-live": "polite" });
  /** @type {Map<string, {said: string, element: HTMLElement, face: Node, began: Date}>} */
  const entries = new Map();

  /**
   * @param {Api.Visit} visit
   * @param {HTMLCanvasElement} frame
   */
  function update(visit, frame) {
    const { id, subject, explanation } = visit;
    const [before, said] = [entries.get(id), `${subject} ${explanation}`];
    if (visit.pending || before?.said === said) return;
    // Once a visit has ended, its box is not in this frame.
    const face = visit.ended ? (before?.face ?? cutOut(null)) : cutOut(frame, visit.box);
    const began = before?.began ?? new Date();
    const about = h(
      "div.about",
      h("h2", subject ? personLink(subject) : headline(visit)),
      h("p.faint", `Seen at ${time(began)}. ${explanation}`),
    );
    const element = h(`li.card.answer.${toneOf(visit)}`, h("div.beside", face, about));
    if (before) before.element.replaceWith(element);
    else list.prepend(element);
    entries.set(id, { said, element, face, began });
    for (const [oldId, old] of [...entries].slice(0, -VISITS_SHOWN)) {
      old.element.remove();
      entries.delete(oldId);
    }
  }

  const element = h(
    "div.visits",
    list,
    h("p.card.faint", "People appear here as they come into view."),
  );
  return { element, update };
}
