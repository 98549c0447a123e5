/** Which gallery the screens work on. */

import { go } from "../core/address.js";
import { everything, listing } from "../core/pages.js";
import { may, ownKey } from "../core/session.js";
import { field, input, select } from "../ui/controls.js";

const FIRST_GALLERY = "default";

/** The galleries that the key may list, and the names of all that it is known to reach. */
export async function knownGalleries() {
  const pages = listing("ListGalleries", {}, (reply) => reply.galleries);
  const galleries = may("manage") ? await everything(pages) : [];
  const names = [...new Set([...galleries.map((each) => each.name), ...ownKey.galleries])];
  return { galleries, names: names.length ? names : [FIRST_GALLERY] };
}

/**
 * @param {string[]} names
 * @param {string} current
 * @param {string} path The screen to show in another gallery.
 */
export function galleryPicker(names, current, path) {
  /** @type {[string, string][]} */
  const choices = [...new Set([...names, current])].map((name) => [name, name]);
  // A key that may not list the galleries has to be told a name.
  const canChoose = may("manage") || ownKey.galleries.length;
  const control = canChoose ? select(choices, current) : input({ value: current });
  control.addEventListener("change", () => go(path, { gallery: control.value }));
  return field("Gallery", control);
}
