/** The frame around every screen: the menu, the heading and the tabs. It follows the address. */

import { currentAddress, href, remember } from "../core/address.js";
import { fill, h, named } from "../core/dom.js";
import { may, ownKey } from "../core/session.js";
import { button, linkButton } from "../ui/controls.js";
import { refuseStrayDrops } from "../ui/dropzone.js";
import { icon } from "../ui/icons.js";
import { empty, show } from "../ui/states.js";
import { galleryPicker, knownGalleries } from "./gallery-picker.js";
import { allowedSections } from "./screens.js";
import { rememberScrolling, restoreScrolling } from "./scrolling.js";
import { brand, signOut } from "./sign-in.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Screen, Section } from "./screens.js" */

const picker = h("div.picker");
const menu = h("nav.menu", { "aria-label": "Sections" });
const header = h("header.heading");
const main = h("main", { tabindex: -1 });
let content = h("div.stack");
let life = new AbortController();

export function shell() {
  addEventListener("hashchange", () => {
    const drawn = navigate();
    focusHeading();
    drawn.then(recoverFocus);
  });
  rememberScrolling();
  refuseStrayDrops();
  navigate();
  const account = h(
    "div.account",
    h("p", h("small", "Signed in as"), named(ownKey.name)),
    button("", signOut, { kind: "quiet", icon: "signOut", label: "Sign out" }),
  );
  const skip = h("button.button.skip", { onclick: focusHeading }, "Skip to the content");
  return h("div.shell", h("header.sidebar", skip, brand(), picker, menu, account), main);
}

async function navigate() {
  if (location.hash.startsWith("#code=")) return;
  if (!currentAddress().path) {
    history.replaceState(null, "", href(allowedSections()[0].screens[0].path));
  }
  content = h("div.stack");
  fill(main, header, content);
  restoreScrolling();
  await draw();
}

/** Draw the screen that the address names. What it showed before stays until that is ready. */
async function draw() {
  const { path, parameters } = currentAddress();
  const section = allowedSections().find((each) => each.screens.some((one) => one.path === path));
  const screen = section?.screens.find((each) => each.path === path);
  drawFrame(section, screen);
  await show(content, async () => {
    life.abort();
    life = new AbortController();
    const { signal } = life;
    const { galleries, names } = await knownGalleries();
    signal.throwIfAborted();
    const gallery = parameters.gallery ?? names[0];
    if (!parameters.gallery && galleries.length) {
      remember({ gallery });
      drawFrame(section, screen);
    }
    // A page below its section, such as a person's, means nothing in another gallery.
    const sameScreen = screen?.title ? section?.screens[0] : screen;
    fill(picker, galleryPicker(names, gallery, sameScreen?.path ?? ""));
    if (!screen) return nowhere("There is no such page, or your key may not see it.");
    if (may("manage") && !names.includes(gallery)) {
      return nowhere(["There is no gallery called ", named(gallery), "."]);
    }
    const info = galleries.find((each) => each.name === gallery);
    const refresh = async () => {
      if (signal.aborted) return;
      await draw();
      recoverFocus();
    };
    return screen.draw({ gallery, info, galleries, parameters, signal, refresh });
  });
}

/**
 * @param {Section} [section]
 * @param {Screen} [screen]
 */
function drawFrame(section, screen) {
  const links = allowedSections().map((each) =>
    navLink(each.screens[0], each.title === section?.title, icon(each.icon), h("span", each.title)),
  );
  fill(menu, links);
  const title = screen?.title?.(currentAddress().parameters) ?? section?.title ?? "Not found";
  document.title = `${screen?.tab ? `${screen.tab} · ` : ""}${title} · facespace`;

  const first = section?.screens[0];
  const isBelow = first && screen?.title && first !== screen;
  const tabs = section?.screens.map((each) => navLink(each, each === screen, each.tab));
  fill(
    header,
    isBelow && h("a.back", { href: href(first.path) }, icon("back"), section.title),
    h("h1", { tabindex: -1 }, named(title)),
    screen?.tab && h("nav.tabs", { "aria-label": title }, tabs),
  );
}

/**
 * @param {Screen} screen
 * @param {boolean} isCurrent
 * @param {Child[]} label
 */
function navLink(screen, isCurrent, ...label) {
  return h("a", { href: href(screen.path), "aria-current": isCurrent && "page" }, ...label);
}

/** @param {Child} why */
function nowhere(why) {
  return empty("search", "Nothing here", why, linkButton("Go to the start", "#/"));
}

function focusHeading() {
  header.querySelector("h1")?.focus({ preventScroll: true });
}

/** The element that had the focus may have been drawn again. */
function recoverFocus() {
  if (document.activeElement === document.body) focusHeading();
}
