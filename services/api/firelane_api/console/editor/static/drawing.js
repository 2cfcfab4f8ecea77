// Puts an answer on the page, and keeps the person's place in it.

import { localise } from "../times.js";

const BOXES = "input:not([type=hidden]), select, textarea";
const byId = (id) => document.getElementById(id);
const pressing = (value) => [...document.querySelectorAll("button[name=do]")].find((one) => one.value.trim() === value);

/** Only errors, previews and hints, so that typing goes on undisturbed. */
export function refresh(page) {
  for (const old of document.querySelectorAll("[data-fresh]")) {
    const fresh = page.getElementById(old.id);
    if ((fresh || old.dataset.for) && old.innerHTML !== (fresh?.innerHTML ?? "")) old.replaceChildren(...(fresh?.childNodes ?? []));
    const box = byId(old.dataset.for);
    if (box?.matches(BOXES)) box.ariaInvalid = old.childElementCount ? "true" : null;
  }
  if (!document.querySelector(".errors > *")) document.querySelector("[data-stopped]")?.remove();
}

export function redraw(page, action) {
  const { id, selectionStart, selectionEnd } = document.activeElement;
  const [verb, target] = action.split(" ");
  const top = scrollY;
  const before = pressing(action)?.getBoundingClientRect().top;
  for (const details of document.querySelectorAll("details[id][open]")) {
    page.getElementById(moved(details.id, verb, target))?.setAttribute("open", "");
  }
  byId("editor").replaceChildren(...page.getElementById("editor").childNodes);
  localise(document);
  scrollTo({ top });
  if (attend()) return;
  if (verb === "add") return focusNewest(byId(target));
  if (verb === "up" || verb === "down") return follow(verb, moved(target, verb, target), before);
  const next = verb === "remove" ? pressing("undo") : (byId(id) ?? pressing(action));
  next?.focus({ preventScroll: true });
  if (next?.id === id && selectionStart != null) next.setSelectionRange(selectionStart, selectionEnd);
}

/** What an id becomes once the item `target` has changed places with its neighbour. */
function moved(id, verb, target) {
  if (verb !== "up" && verb !== "down") return id;
  const other = target.replace(/\d+$/, (number) => Number(number) + (verb === "up" ? -1 : 1));
  for (const [from, to] of [[target, other], [other, target]]) {
    if (id.startsWith(from) && !/\d/.test(id[from.length] ?? "")) return to + id.slice(from.length);
  }
  return id;
}

function follow(verb, target, before) {
  const same = pressing(`${verb} ${target}`);
  const button = same.disabled ? pressing(`${verb === "up" ? "down" : "up"} ${target}`) : same;
  // The step stays under the pointer, so that pressing again moves it further.
  scrollBy({ top: button.getBoundingClientRect().top - before });
  button.focus();
}

function focusNewest(list) {
  const item = [...list.querySelector("[data-item]").parentElement.children].findLast((one) => one.matches("[data-item]"));
  item.scrollIntoView({ block: "nearest" });
  const boxes = [...item.querySelectorAll(BOXES)].filter((box) => box.checkVisibility());
  (boxes.find((box) => box.ariaRequired) ?? boxes[0])?.focus();
}

/** Goes to a conflict, or to the first thing that stopped a save. */
function attend() {
  const error = document.querySelector("[data-stopped]") && document.querySelector(".errors:has(> *)");
  const target = document.querySelector("[data-attend]") ?? error;
  if (!target) return false;
  const box = byId(target.dataset.for);
  const focused = box?.matches(BOXES) ? box : target;
  if (focused === target) target.tabIndex = -1;
  focused.focus({ preventScroll: true });
  target.scrollIntoView({ block: "center" });
  return true;
}
