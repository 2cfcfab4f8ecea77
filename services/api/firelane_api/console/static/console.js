// What every page gains from a script. Each page works without it.

import { announce, keepLive } from "./live.js";
import { localise } from "./times.js";

async function copy(button) {
  const source = button.previousElementSibling;
  const label = button.querySelector("span");
  getSelection().selectAllChildren(source);
  // Plain HTTP has no clipboard API, and a browser may refuse it.
  const done = await navigator.clipboard?.writeText(source.textContent).then(() => true, () => false);
  label.textContent = done ? "Copied" : "Selected";
  announce(label.textContent);
  setTimeout(() => (label.textContent = "Copy"), 1500);
}

document.addEventListener("click", ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
  const button = target.closest("button");
  if (button?.matches("[data-copy]")) copy(button);
  if (button?.matches("[commandfor]") && !("commandForElement" in button)) {
    const dialog = document.getElementById(button.getAttribute("commandfor"));
    if (button.getAttribute("command") === "close") dialog.close();
    else dialog.showModal();
  }
});

document.addEventListener("keydown", (event) => {
  const menu = document.querySelector(".menu[open]");
  if (event.key === "Escape" && menu && !document.querySelector("dialog[open]")) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.select();
  }
});

localise(document);
setInterval(() => localise(document), 20_000);
document.querySelector("[aria-invalid=true]")?.focus();
keepLive();
