// The server draws the editor. This checks it as one types, and redraws it in place when a button is pressed.

import { announce } from "../live.js";
import { redraw, refresh } from "./drawing.js";
import "./offering.js";
import { contents, post, Trouble, ZONE } from "./posting.js";
import { number } from "./source.js";

const PAUSE = 350;
const SAVING = /^(save|activate|merge|overwrite)\b/;
const LOOKING = /^(update|view|rehearse|sample)\b/;
const SAID = { add: "Added", remove: "Removed", up: "Moved up", down: "Moved down", undo: "Put back" };

const form = document.getElementById("editor");
let unsaved = Boolean(document.getElementById("proposed"));
let turn = Promise.resolve();
let waiting = null;
let pressed = null;
let timer;

function tell(trouble) {
  if (trouble && !(trouble instanceof Trouble)) throw trouble;
  const notice = document.getElementById("trouble");
  notice.hidden = !trouble;
  notice.firstElementChild.textContent = trouble?.message ?? "";
  notice.lastElementChild.hidden = !trouble?.signedOut;
}

// One request at a time, so that each starts from what the last one drew.
const inTurn = (work) => (turn = turn.then(work).catch(tell));

async function check() {
  if (!form.isConnected) return;
  const sent = String(contents(form));
  const { page } = await post(form, "check");
  if (String(contents(form)) !== sent) return;
  tell(null);
  refresh(page);
  number();
}

// Drawing replaces the boxes, so an answer to a form that has changed since is asked for again.
async function settled(action) {
  for (;;) {
    const sent = String(contents(form));
    const answer = await post(form, action);
    if (SAVING.test(action) || String(contents(form)) === sent) return answer;
  }
}

async function act(action) {
  clearTimeout(timer);
  form.inert = SAVING.test(action);
  const { location: next, page } = await settled(action).catch((trouble) => {
    form.inert = false;
    throw trouble;
  });
  const saved = page.getElementById("saved");
  if (next || saved) return leave(next, saved);
  form.inert = false;
  redraw(page, action);
  number();
  unsaved ||= !LOOKING.test(action) && !SAVING.test(action);
  if (SAID[action.split(" ")[0]]) announce(SAID[action.split(" ")[0]]);
  rehearse(page.getElementById("rehearsal"));
}

function leave(next, saved) {
  unsaved = false;
  if (next) return location.assign(next);
  history.replaceState(null, "", saved.dataset.home);
  form.replaceWith(saved);
  scrollTo({ top: 0 });
  document.getElementById("main").focus();
}

function rehearse(request) {
  if (!request) return;
  document.body.append(request);
  request.submit();
  request.remove();
}

function ask(action) {
  // A second press before the first is drawn names what may no longer be there.
  if (action === waiting || (pressed && !LOOKING.test(action))) return;
  waiting = action;
  pressed = LOOKING.test(action) ? pressed : action;
  form.ariaBusy = "true";
  inTurn(() => act(action).finally(() => {
    if (pressed === action) pressed = null;
    if (waiting === action) waiting = form.ariaBusy = null;
  }));
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  ask(event.submitter?.value.trim() ?? "update");
});

form.addEventListener("input", ({ target }) => {
  unsaved ||= !target.matches("[data-unsaved]");
  // Undo would take back this typing too.
  form.querySelector("button[value=undo]")?.parentElement.replaceChildren();
  clearTimeout(timer);
  timer = setTimeout(() => inTurn(check), PAUSE);
});

form.addEventListener("change", ({ target }) => target.matches("[data-reshapes]") && ask("update"));

form.addEventListener("click", ({ target }) => {
  const box = document.getElementById(target.dataset.fills);
  if (!box) return;
  box.value = target.value;
  box.dispatchEvent(new Event("input", { bubbles: true }));
});

// A schedule that was asked for in the link could not be given the browser's zone by the server.
const zone = document.getElementById("f.trigger.schedule.timezone");
if (zone && !zone.value && new URLSearchParams(location.search).has("trigger")) {
  zone.value = ZONE;
  inTurn(check);
}

addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
addEventListener("pageshow", ({ persisted }) => persisted && form.inert && location.reload());
