// The reader's time zone, and a sign of life while the model is at work.

import { announce } from "../live.js";

const zone = document.getElementById("field-timezone");
if (zone && !zone.value) zone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;

for (const form of document.querySelectorAll("form[data-waits]")) {
  const button = form.querySelector("button");
  const face = [...button.childNodes];
  form.addEventListener("submit", () => {
    button.disabled = true;
    button.textContent = form.dataset.waits;
    announce(form.dataset.waits);
  });
  // The Back button shows the page as it was left.
  addEventListener("pageshow", () => {
    button.disabled = false;
    button.replaceChildren(...face);
  });
}

if (!document.querySelector("[aria-invalid=true]")) document.getElementById("answer")?.focus();
