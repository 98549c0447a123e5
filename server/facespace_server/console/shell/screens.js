/** Every screen: its address, its place in the menu, and who may see it. */

import { may, ownsServer } from "../core/session.js";
import { compareScreen } from "../identify/compare.js";
import { photoScreen } from "../identify/photo.js";
import { webcamScreen } from "../identify/webcam.js";
import { modelScreen } from "../model/model.js";
import { reportScreen } from "../model/report.js";
import { enrolScreen } from "../people/enrol.js";
import { peopleScreen } from "../people/people.js";
import { personScreen } from "../people/person.js";
import { groupsScreen } from "../review/groups.js";
import { sightingsScreen } from "../review/sightings.js";
import { suspectsScreen } from "../review/suspects.js";
import { backupScreen } from "../settings/backup.js";
import { galleriesScreen } from "../settings/galleries.js";
import { keysScreen } from "../settings/keys.js";
import { referenceScreen } from "../settings/reference.js";
import { retentionScreen } from "../settings/retention.js";

/** @import { Child } from "../core/dom.js" */
/** @import { IconName } from "../ui/icons.js" */

/**
 * @typedef {object} View What a screen is given.
 * @property {string} gallery The name of the gallery in use.
 * @property {Api.Gallery} [info] Missing if it does not exist yet, or the key may not know.
 * @property {Api.Gallery[]} galleries All that the key may list.
 * @property {Record<string, string>} parameters From the address.
 * @property {AbortSignal} signal Aborted when the screen is left or drawn again.
 * @property {() => Promise<void>} refresh Draws the screen again.
 */
/**
 * @typedef {object} Screen
 * @property {string} path
 * @property {() => boolean} allowed
 * @property {(view: View) => Promise<Child>} draw
 * @property {string} [tab] Its name among its section's tabs.
 * @property {(parameters: Record<string, string>) => string} [title] For a page below its section.
 */
/** @typedef {{title: string, icon: IconName, screens: Screen[]}} Section */

const manages = () => may("manage");
const enrols = () => may("enroll");
const identifies = () => may("identify");
const isAdmin = () => may("admin");

/** @type {Section[]} */
const SECTIONS = [
  {
    title: "People",
    icon: "people",
    screens: [
      { path: "people", allowed: manages, draw: peopleScreen },
      { path: "people/enrol", allowed: enrols, draw: enrolScreen, title: () => "Enrol people" },
      { path: "people/person", allowed: manages, draw: personScreen, title: ({ name }) => name },
    ],
  },
  {
    title: "Identify",
    icon: "identify",
    screens: [
      { path: "identify", allowed: identifies, draw: photoScreen, tab: "Photo" },
      { path: "identify/webcam", allowed: identifies, draw: webcamScreen, tab: "Webcam" },
      { path: "identify/compare", allowed: identifies, draw: compareScreen, tab: "Compare two" },
    ],
  },
  {
    title: "Review",
    icon: "review",
    screens: [
      { path: "review", allowed: manages, draw: sightingsScreen, tab: "Sightings" },
      { path: "review/unknown", allowed: manages, draw: groupsScreen, tab: "Unknown faces" },
      { path: "review/mistakes", allowed: manages, draw: suspectsScreen, tab: "Mistakes" },
    ],
  },
  {
    title: "Model",
    icon: "model",
    screens: [
      { path: "model", allowed: isAdmin, draw: modelScreen },
      { path: "model/report", allowed: isAdmin, draw: reportScreen, title: () => "Report" },
    ],
  },
  {
    title: "Settings",
    icon: "settings",
    screens: [
      { path: "settings", allowed: isAdmin, draw: galleriesScreen, tab: "Galleries" },
      { path: "settings/sightings", allowed: isAdmin, draw: retentionScreen, tab: "Sightings" },
      { path: "settings/keys", allowed: ownsServer, draw: keysScreen, tab: "Keys" },
      { path: "settings/backup", allowed: isAdmin, draw: backupScreen, tab: "Backup" },
    ],
  },
  {
    title: "API",
    icon: "code",
    screens: [{ path: "api", allowed: () => true, draw: referenceScreen }],
  },
];

/** The sections, with only the screens that this key may see. */
export function allowedSections() {
  return SECTIONS.map((section) => ({
    ...section,
    screens: section.screens.filter((screen) => screen.allowed()),
  })).filter((section) => section.screens.length);
}
