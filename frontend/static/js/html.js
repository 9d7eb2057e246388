// Fetching HTML from the server, which renders all of it, and putting it in place.
import { localizeTimes } from "./time.js";

export const scriptHeaders = { "X-Requested-With": "fetch" };

/** An answer from the server that asking again will not change. */
export class Refusal extends Error {}

export function parseHTML(text) {
  const { body } = new DOMParser().parseFromString(text, "text/html");
  localizeTimes(body);
  return body;
}

export async function fetchHTML(address, signal) {
  const response = await fetch(address, { headers: scriptHeaders, signal });
  const text = await response.text();
  if (response.status >= 500) throw new Error("The server failed to answer.");
  if (!response.ok) throw new Refusal(text);
  return parseHTML(text);
}

/**
 * Makes a node look like another while keeping what it can, and with that the
 * focus, the selection, the scroll position, open dialogs and folds, and chosen files.
 */
export function morph(node, wanted) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== wanted.nodeValue) node.nodeValue = wanted.nodeValue;
    return;
  }
  // Whether a fold is open is the reader's choice.
  if (node.matches("details")) wanted.open = node.open;
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  morphChildren(node, wanted);
}

function morphChildren(parent, wanted) {
  const alike = (a, b) => a.nodeName === b.nodeName && a.id === b.id;
  let next = parent.firstChild;
  for (const child of [...wanted.childNodes]) {
    const kept = child.id ? [...parent.children].find((old) => alike(old, child)) : next;
    if (!kept || !alike(kept, child)) {
      parent.insertBefore(child, next);
      continue;
    }
    // Moving a node would cost it the focus, so those before it go instead.
    while (next && next !== kept) next = removeAndAdvance(next);
    morph(kept, child);
    next = kept.nextSibling;
  }
  while (next) next = removeAndAdvance(next);
}

function removeAndAdvance(node) {
  const { nextSibling } = node;
  node.remove();
  return nextSibling;
}
