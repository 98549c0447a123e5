/** The one way to build the page. Text is only ever text: nothing here parses HTML. */

/** @typedef {Node | string | false | null | undefined | Child[]} Child What is unset is skipped. */
/** @typedef {(event: any) => unknown} Listener */
/** @typedef {Record<string, string | number | boolean | undefined | Listener>} Attributes */
/**
 * @template {string} S
 * @typedef {S extends `${infer Tag}.${string}` ? Tag : S} TagOf
 */

/**
 * An element, as in `h("a.button", { href }, "Open")`.
 * An attribute such as `onclick` adds a listener.
 * @template {string} S
 * @param {S} selector A tag, with any classes.
 * @param {Attributes | Child} [attributes]
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[TagOf<S> & keyof HTMLElementTagNameMap]}
 */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  if (attributes?.constructor === Object) {
    for (const [name, value] of Object.entries(attributes)) {
      if (typeof value === "function") element.addEventListener(name.slice(2), value);
      else if (value === true) element.setAttribute(name, "");
      else if (value !== false && value !== undefined) element.setAttribute(name, value);
    }
  } else {
    children.unshift(/** @type {Child} */ (attributes));
  }
  return /** @type {any} */ (fill(element, ...children));
}

/**
 * Replace an element's children.
 * @template {Element} T
 * @param {T} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap(present));
  return element;
}

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function present(child) {
  if (Array.isArray(child)) return child.flatMap(present);
  return child ? [child] : [];
}

/** @param {string} id Of an element in index.html. */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

let lastId = 0;

/** For tying a label to its element. */
export function newId() {
  lastId += 1;
  return `id${lastId}`;
}

/**
 * Someone's name. It is isolated, so that one written right to left cannot reorder a sentence.
 * One such as "Ada_Lovelace" may wrap after the underscore.
 * @param {string} name
 */
export function named(name) {
  const parts = name.split(/(?<=_)/).map((part, index) => [index > 0 && h("wbr"), part]);
  return h("bdi", parts);
}

/** @param {string} text With commands between backticks, as the server writes them. */
export function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));
}
