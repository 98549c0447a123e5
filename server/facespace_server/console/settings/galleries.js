/** The galleries, and what the server has. */

import { go, href } from "../core/address.js";
import { call } from "../core/api.js";
import { h, named } from "../core/dom.js";
import { count, countPeople, date } from "../core/words.js";
import { destroys } from "../people/corrections.js";
import { networksNotice } from "../people/welcome.js";
import { badge, button, card, field, input, select, table } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { empty } from "../ui/states.js";
import { toast } from "../ui/toast.js";

/** @import { View } from "../shell/screens.js" */

const FRAMINGS = { photo: "Photos", cropped: "Cropped faces", tensor: "Arrays of numbers" };

/** @param {View} view */
export async function galleriesScreen(view) {
  const add = button("New gallery", askToCreate, { kind: "primary", icon: "add" });
  const rows = view.galleries.map((gallery) => {
    const { name, framing } = gallery;
    const convert = () => askToConvert(view, name);
    const erase = () => askToErase(view, gallery);
    return [
      [
        h("a", { href: href("people", { gallery: name }) }, named(name)),
        " ",
        gallery.erasure_pending && badge("Finishing an erasure"),
        h("small", `made on ${date(gallery.create_time)}`),
      ],
      framing ? FRAMINGS[framing] : "Nothing yet",
      [countPeople(gallery.subjects), h("small", count(gallery.samples, "photo"))],
      [
        framing === "cropped" &&
          gallery.samples > 0 &&
          button("Accept photos", convert, { small: true }),
        button("Erase", erase, { small: true, label: `Erase ${name}` }),
      ],
    ];
  });
  const about = "A gallery is a set of people who are searched together, such as staff or members.";
  return [
    h("div.toolbar", h("p.faint.grow", about), add),
    h(
      "div.card",
      rows.length
        ? table(["Gallery", "Holds", "Enrolled", "Actions"], rows)
        : empty("folder", "No galleries yet", "The first is made when you enrol someone."),
    ),
    await serverCard(view),
  ];
}

/** @param {View} view */
async function serverCard(view) {
  const server = await call("GetServer", {});
  const facts = {
    Version: server.version,
    Database: server.database === "sqlite" ? "SQLite" : "PostgreSQL",
    "Finds faces with": server.detector === "yunet" ? "YuNet" : "A simple detector",
    "Recognises with": server.embedder || "Texture alone",
    Retrains: server.auto_retrain ? "As galleries grow" : "Only when asked",
  };
  const items = Object.entries(facts).map(([name, value]) =>
    h("div", h("dt", name), h("dd", value)),
  );
  return card("This server", h("dl.facts", items), await networksNotice(view));
}

function askToCreate() {
  const name = input({ required: true, maxlength: 256 });
  const framing = select([
    ["photo", FRAMINGS.photo],
    ["cropped", FRAMINGS.cropped],
  ]);
  ask({
    title: "New gallery",
    body: [
      field("Name", name),
      field("It holds", framing, "Choose photos, unless each picture is cut to the face alone."),
    ],
    confirm: "Make the gallery",
    async action() {
      const kind = /** @type {Api.Gallery["framing"]} */ (framing.value);
      const made = await call("CreateGallery", { gallery: name.value.trim(), framing: kind });
      go("people", { gallery: made.name });
    },
  });
}

/**
 * @param {View} view
 * @param {string} gallery
 */
function askToConvert(view, gallery) {
  ask({
    title: ["Let ", named(gallery), " accept ordinary photos?"],
    body: h(
      "p",
      "Everyone in it stays. Its models are destroyed, and a new one " +
        "is trained. Only a backup can undo this.",
    ),
    confirm: "Accept photos",
    danger: true,
    async action() {
      await call("ConvertGallery", { gallery });
      view.refresh();
    },
  });
}

/**
 * @param {View} view
 * @param {Api.Gallery} gallery
 */
function askToErase(view, { name, subjects, samples, sightings }) {
  const typed = input();
  ask({
    title: ["Erase the gallery ", named(name), "?"],
    body: [
      destroys(
        `${countPeople(subjects)}, with their details and ${count(samples, "photo")}.`,
        sightings > 0 && `${count(sightings, "sighting")}.`,
        "All of its models.",
      ),
      field("Type its name to confirm", typed),
    ],
    confirm: "Erase the gallery",
    danger: true,
    async action() {
      if (typed.value.trim().normalize() !== name.trim()) throw new Error("That is not its name.");
      await call("DeleteGallery", { gallery: name });
      toast(["Erased ", named(name), "."]);
      if (name === view.gallery) go("settings", { gallery: undefined });
      else view.refresh();
    },
  });
}
