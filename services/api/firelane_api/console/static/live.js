// Keeps elements with an id and data-live="SECONDS" up to date, by fetching the page again and changing
// only what differs, so that focus, selection, scrolling and open sections stay as they are.

import { localise } from "./times.js";

const keyOf = (node) => node.getAttribute?.("id") ?? "";
const alike = (one, other) => one.nodeName === other.nodeName && keyOf(one) === keyOf(other);

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("dialog[open], [data-keep]")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const wanted = new Set([...fresh.children].map(keyOf));
  for (const child of [...old.children]) if (keyOf(child) && !wanted.has(keyOf(child))) child.remove();
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    let match = next;
    while (match && keyOf(child) && !alike(match, child)) match = match.nextSibling;
    if (!match || !alike(match, child)) {
      old.insertBefore(child, next);
      continue;
    }
    dropUntil(next, match);
    morph(match, child);
    next = match.nextSibling;
  }
  dropUntil(next, null);
}

function dropUntil(node, end) {
  while (node !== end) {
    const following = node.nextSibling;
    node.remove();
    node = following;
  }
}

export function announce(text) {
  document.getElementById("announcer").textContent = text;
}

async function refresh() {
  const response = await fetch(location.href, { headers: { "X-Live": "1" }, redirect: "manual" });
  if (!response.ok) return response.status >= 500;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  localise(page);
  for (const old of document.querySelectorAll("[data-live], [data-follows]")) {
    const fresh = page.getElementById(keyOf(old));
    if (!fresh) continue;
    if (fresh.dataset.announce !== old.dataset.announce) announce(fresh.dataset.announce);
    morph(old, fresh);
  }
  return true;
}

export async function keepLive() {
  for (let live; (live = document.querySelector("[data-live]")); ) {
    await new Promise((resolve) => setTimeout(resolve, live.dataset.live * 1000));
    if (document.hidden || document.querySelector("dialog[open]")) continue;
    // A server that is restarting is asked again; a page that is gone or needs a new sign-in is not.
    if (!(await refresh().catch(() => true))) return;
  }
}
