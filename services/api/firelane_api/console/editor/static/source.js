// Line numbers for the YAML view.

/** Draws them, and marks the lines that have an error. */
export function number() {
  const box = document.querySelector("textarea#yaml");
  if (!box) return;
  const wrong = new Set([...document.querySelectorAll("[data-line]")].map((one) => Number(one.dataset.line)));
  const lines = box.value.split("\n").map((_, index) => {
    const line = document.createElement(wrong.has(index + 1) ? "mark" : "span");
    line.textContent = index + 1;
    return line;
  });
  document.getElementById("gutter").replaceChildren(...lines);
  box.rows = Math.max(lines.length + 1, 16);
}

document.addEventListener("input", ({ target }) => target.id === "yaml" && number());

document.addEventListener("click", ({ target }) => {
  if (!target.dataset.line) return;
  const box = document.getElementById("yaml");
  const lines = box.value.split("\n").slice(0, target.dataset.line);
  const end = lines.join("\n").length;
  box.focus();
  box.setSelectionRange(end - lines.at(-1).trimStart().length, end);
  document.getElementById("gutter").children[lines.length - 1].scrollIntoView({ block: "center" });
});

number();
