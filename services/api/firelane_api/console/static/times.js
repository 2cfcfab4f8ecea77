// Times in the reader's zone.

const FORMATS = {
  full: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" }),
  clock: new Intl.DateTimeFormat(undefined, { timeStyle: "medium" }),
  day: new Intl.DateTimeFormat(undefined, { dateStyle: "medium" }),
  zoned: new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" }),
};
const RELATIVE = new Intl.RelativeTimeFormat("en");
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];

function relative(date) {
  const seconds = (date - Date.now()) / 1000;
  if (Math.abs(seconds) > 30 * 86400) return FORMATS.day.format(date);
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  if (unit) return RELATIVE.format(Math.round(seconds / size), unit);
  return seconds > 2 ? "in under a minute" : "just now";
}

export function localise(root) {
  for (const time of root.querySelectorAll("time[data-style]")) {
    const date = new Date(time.dateTime);
    const text = FORMATS[time.dataset.style]?.format(date) ?? relative(date);
    if (time.textContent !== text) time.textContent = text;
    time.title = FORMATS.zoned.format(date);
  }
}
