/** Photos that are being enrolled, by person. It outlasts the screen, so a link can be followed. */

import { go } from "../core/address.js";
import { call } from "../core/api.js";
import { asImage } from "../core/files.js";
import { byName } from "../core/words.js";

/** @import { Found } from "../core/files.js" */
/**
 * @typedef {object} Photo It is waiting until it has a `sample` or a `failure`.
 * @property {File} file
 * @property {Api.Box | null} [box] The face that the user picked.
 * @property {Api.EnrolledSample | null} [sample]
 * @property {Api.Request<Api.Failure> | null} [failure]
 * @property {Api.Warning[]} [warnings]
 */
/** @typedef {Found & Pick<Photo, "box">} NewPhoto */
/** @typedef {{name: string, photos: Photo[]}} Person */

const BATCH_PHOTOS = 8;
const BATCH_BYTES = 16 * 2 ** 20;

/** @type {Map<string, Enrolment>} By gallery. */
const enrolments = new Map();

/** @param {string} gallery */
export function enrolmentOf(gallery) {
  const enrolment = enrolments.get(gallery) ?? new Enrolment(gallery);
  enrolments.set(gallery, enrolment);
  return enrolment;
}

/**
 * Go to the enrolment screen. Photos that are still waiting there stay.
 * @param {string} gallery
 * @param {NewPhoto[]} [found]
 */
export function startEnrolment(gallery, found = []) {
  if (!enrolmentOf(gallery).photos.some(isWaiting)) forgetEnrolment(gallery);
  enrolmentOf(gallery).add(found);
  go("people/enrol", { gallery });
}

/** @param {string} gallery */
export function forgetEnrolment(gallery) {
  enrolments.get(gallery)?.stop();
  enrolments.delete(gallery);
}

/** @param {Photo} photo */
export function isWaiting(photo) {
  return !photo.sample && !photo.failure;
}

/** @param {Photo} photo */
export function needsLook(photo) {
  return Boolean(photo.failure || photo.warnings?.length);
}

/** It sends "progress" after each batch, and "change" when it is to be drawn afresh. */
export class Enrolment extends EventTarget {
  /** @type {Person[]} */
  people = [];
  isRunning = false;
  lacksNetworks = false;
  #isStopping = false;

  /** @param {string} gallery */
  constructor(gallery) {
    super();
    this.gallery = gallery;
  }

  get photos() {
    return this.people.flatMap((person) => person.photos);
  }

  /**
   * A folder's name is taken as its person's. Photos without one wait together for a name.
   * @param {NewPhoto[]} found
   */
  add(found) {
    const sorted = found.toSorted((one, other) => byName(one.file.name, other.file.name));
    const byFolder = [...Map.groupBy(sorted, (each) => each.folder)];
    for (const [name, some] of byFolder.sort(([one], [other]) => byName(one, other))) {
      this.people.push({ name, photos: some.map(({ file, box }) => ({ file, box })) });
    }
    this.changed();
  }

  /**
   * Make each of these photos a person of their own, named after the file.
   * @param {Person} person
   */
  split(person) {
    const { photos } = person;
    this.people = this.people.filter((each) => each !== person);
    this.add(photos.map((photo) => ({ ...photo, folder: nameOfFile(photo.file.name) })));
  }

  /** @param {Photo} photo */
  remove(photo) {
    for (const person of this.people)
      person.photos = person.photos.filter((each) => each !== photo);
    this.people = this.people.filter((person) => person.photos.length);
    this.changed();
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }

  /**
   * Enrol the waiting photos. If this fails, those that were not sent go on waiting.
   * @param {Api.Gallery["framing"]} framing
   */
  async run(framing) {
    const finished = new AbortController();
    addEventListener("beforeunload", (event) => event.preventDefault(), {
      signal: finished.signal,
    });
    [this.isRunning, this.#isStopping] = [true, false];
    this.changed();
    try {
      for (const batch of this.#batches()) {
        if (this.#isStopping) break;
        await this.#send(batch, framing);
        this.dispatchEvent(
          new CustomEvent("progress", { detail: batch.map(([, photo]) => photo) }),
        );
      }
    } finally {
      finished.abort();
      this.isRunning = false;
      this.changed();
    }
  }

  stop() {
    this.#isStopping = true;
  }

  *#batches() {
    /** @type {[Person, Photo][]} */
    let batch = [];
    for (const person of this.people.filter((each) => each.name.trim())) {
      for (const photo of person.photos.filter(isWaiting)) {
        const bytes = batch.reduce((sum, [, { file }]) => sum + file.size, photo.file.size);
        if (batch.length === BATCH_PHOTOS || (batch.length && bytes > BATCH_BYTES)) {
          yield batch;
          batch = [];
        }
        batch.push([person, photo]);
      }
    }
    if (batch.length) yield batch;
  }

  /**
   * @param {[Person, Photo][]} batch
   * @param {Api.Gallery["framing"]} framing
   */
  async #send(batch, framing) {
    const items = [];
    const sent = [];
    for (const [person, photo] of batch) {
      try {
        items.push({ subject: person.name, image: await asImage(photo.file, photo.box) });
        sent.push(photo);
      } catch (error) {
        photo.failure = { message: /** @type {Error} */ (error).message };
      }
    }
    if (!items.length) return;
    const reply = await call("BulkEnroll", { gallery: this.gallery, items, framing });
    for (const [index, result] of reply.results.entries()) Object.assign(sent[index], result);
    this.lacksNetworks ||= reply.warnings.some((warning) => warning.kind === "no_network");
  }
}

/**
 * "Ada_Lovelace.jpg" and "Ada Lovelace (2).jpg" are "Ada Lovelace". Any other number stays: in
 * "staff_12.jpg" it is all that tells people apart.
 * @param {string} fileName
 */
function nameOfFile(fileName) {
  const stem = fileName.replace(/(?<=.)\.\w{3,4}$/, "").replaceAll("_", " ");
  return stem.replace(/ \(\d+\)$/, "").trim() || fileName;
}
