// Offers tokens after {{, paths in a condition's field, and names in a list.

const MOST = 50;
const TYPED = { tokens: /\{\{\s*([^{}]*)$/, path: /^(.*)$/, list: /(?:^|,)\s*([^,]*)$/ };

const menu = Object.assign(document.createElement("div"), { id: "offers", role: "listbox", ariaLabel: "Suggestions" });
let box = null;

const typedIn = (box) => box.value.slice(0, box.selectionStart).match(TYPED[box.dataset.offers])?.[1];

function candidates(box) {
  if (box.dataset.offers === "list") return box.dataset.names.split(",");
  const tokens = document.getElementById("tokens").textContent.split("\n");
  return box.dataset.offers === "path" ? tokens.filter((one) => !one.startsWith("secrets.")) : tokens;
}

function close() {
  menu.remove();
  box?.removeAttribute("aria-activedescendant");
  box?.removeAttribute("aria-controls");
  box = null;
}

function open(target) {
  close();
  const typed = target.dataset?.offers && typedIn(target);
  if (typed === undefined) return;
  const found = candidates(target).filter((one) => one !== typed && one.toLowerCase().includes(typed.toLowerCase()));
  if (!found.length) return;
  box = target;
  menu.replaceChildren(...found.slice(0, MOST).map((text, index) =>
    Object.assign(document.createElement("div"), { id: `offer-${index}`, role: "option", textContent: text })));
  box.setAttribute("aria-controls", menu.id);
  box.after(menu);
  menu.style.top = `${box.offsetTop + box.offsetHeight + 2}px`;
}

function highlight(step) {
  const options = [...menu.children];
  const now = options.findIndex((one) => one.ariaSelected === "true");
  const next = options.at(now < 0 && step < 0 ? -1 : (now + step) % options.length);
  for (const one of options) one.ariaSelected = String(one === next);
  box.setAttribute("aria-activedescendant", next.id);
  next.scrollIntoView({ block: "nearest" });
}

function take(text) {
  const [target, end] = [box, box.selectionStart];
  const closing = target.dataset.offers === "tokens" && !target.value.startsWith("}}", end) ? "}}" : "";
  target.setRangeText(text + closing, end - typedIn(target).length, end, "end");
  // What ends in a dot goes on with a path that the person types.
  const caret = target.selectionStart - (text.endsWith(".") ? closing.length : 0);
  target.setSelectionRange(caret, caret);
  target.dispatchEvent(new Event("input", { bubbles: true }));
  if (!text.endsWith(".")) close();
}

document.addEventListener("input", ({ target }) => open(target));
document.addEventListener("focusin", ({ target }) => target.value === "" && open(target));
document.addEventListener("focusout", ({ target }) => queueMicrotask(() => target === box && close()));
menu.addEventListener("mousedown", (event) => event.preventDefault());
menu.addEventListener("click", ({ target }) => target.role === "option" && take(target.textContent));

document.addEventListener("keydown", (event) => {
  if (!box) return;
  const chosen = menu.querySelector("[aria-selected=true]");
  if (event.key === "ArrowDown" || event.key === "ArrowUp") highlight(event.key === "ArrowUp" ? -1 : 1);
  else if (event.key === "Enter" && chosen) take(chosen.textContent);
  else if (event.key === "Escape") close();
  else return;
  event.preventDefault();
});
