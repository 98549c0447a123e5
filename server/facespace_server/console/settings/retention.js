/** Whether a gallery keeps sightings, and for how long. */

import { call } from "../core/api.js";
import { h, named } from "../core/dom.js";
import { count } from "../core/words.js";
import { destroys } from "../people/corrections.js";
import { nobodyEnrolled } from "../people/welcome.js";
import { badge, card, field, select } from "../ui/controls.js";
import { ask, form } from "../ui/dialog.js";
import { notice } from "../ui/states.js";
import { toast } from "../ui/toast.js";

/** @import { View } from "../shell/screens.js" */

const USUAL_DAYS = [0, 1, 7, 30, 90, 365];

/** @param {View} view */
export async function retentionScreen(view) {
  const { gallery, info } = view;
  if (!info) return nobodyEnrolled(view);
  const { sighting_days: daysNow, sighting_limit: limit, sightings, dropped_sightings } = info;
  const choices = [...new Set([...USUAL_DAYS, daysNow])].sort((one, other) => one - other);
  const chosen = select(
    choices.map((days) => [`${days}`, days ? `For ${count(days, "day")}` : "Not at all"]),
    `${daysNow}`,
  );

  /** @param {number} days */
  async function keep(days) {
    await call("KeepSightings", { gallery, days });
    toast(days ? `Sightings are kept for ${count(days, "day")}.` : "Sightings are off.");
    view.refresh();
  }

  async function saveChoice() {
    const days = Number(chosen.value);
    const { sighting_days } = await call("GetGallery", { gallery }); // It may have changed.
    if (days >= sighting_days) return keep(days);
    ask({
      title: days ? "Keep sightings for less time?" : "Turn sightings off?",
      body: destroys(
        days
          ? `Every sighting that is over ${count(days, "day")} old.`
          : "Every sighting in this gallery.",
      ),
      confirm: "Erase those sightings",
      danger: true,
      action: () => keep(days),
    });
  }

  const most = count(limit, "sighting");
  const held = `It holds ${count(sightings, "sighting")} now. Past ${most}, the oldest go first.`;
  return h(
    "div.narrow",
    card(
      ["Sightings in ", named(gallery), " ", daysNow ? badge("On", "good") : badge("Off")],
      h(
        "p",
        "A sighting is a small picture of a face that was searched for, with the time, the source ",
        "and the name, if any. They show who came today, and let you name people who keep coming.",
      ),
      h(
        "p.faint",
        "They include passers-by, so tell people and get their consent. They " +
          "expire by themselves, and are left out of backups.",
      ),
      dropped_sightings > 0 &&
        notice("warning", `${count(dropped_sightings, "sighting")} could not be stored.`),
      form(
        [field("Keep them", chosen, daysNow > 0 && held)],
        [h("button.button.primary", "Save")],
        saveChoice,
      ),
    ),
  );
}
