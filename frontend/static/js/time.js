// The server writes times in UTC. This rewrites them in the viewer's zone.

const pad = (number, width = 2) => String(number).padStart(width, "0");
const day = (date) => `${pad(date.getMonth() + 1)}-${pad(date.getDate())}`;
const clock = (date) => `${pad(date.getHours())}:${pad(date.getMinutes())}:${pad(date.getSeconds())}`;
const zone = new Intl.DateTimeFormat("en", { timeZoneName: "short" });

export const full = (date) => `${date.getFullYear()}-${day(date)} ${clock(date)}`;

function ago(date) {
  const minutes = Math.floor((Date.now() - date) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return full(date).slice(0, -3);
}

const soon = (date) => (date.toDateString() === new Date().toDateString() ? clock(date) : full(date)).slice(0, -3);

const formats = { full, ago, soon, date: (date) => `${date.getFullYear()}-${day(date)}`, clock: (date) => `${day(date)} ${clock(date)}` };

/** Rewrites every time below root, or those of one format. */
export function localizeTimes(root, format) {
  for (const element of root.querySelectorAll(format ? `time[data-format=${format}]` : "time[data-format]")) {
    const date = new Date(element.dateTime);
    element.textContent = formats[element.dataset.format](date);
    element.title = `${full(date)}.${pad(date.getMilliseconds(), 3)} ${zone.formatToParts(date).at(-1).value}`;
  }
}
