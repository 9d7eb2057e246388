// What the Logs tab and the search page share: the time range, and the lines around a match.
import { fetchHTML } from "./html.js";
import { full } from "./time.js";

// The inputs show the viewer's zone, and the address holds UTC.
function watchTimeRange(form) {
  const { from, to, last } = form.elements;
  for (const input of [from, to]) {
    if (input.dataset.exact) input.value = full(new Date(input.dataset.exact)).replace(" ", "T");
    input.addEventListener("input", () => {
      input.dataset.exact = input.value && new Date(input.value).toISOString();
      last.value = "";
    });
  }
  last.addEventListener("change", () => {
    for (const input of [from, to]) input.value = input.dataset.exact = "";
  });
  form.addEventListener("formdata", ({ formData }) => {
    for (const { name, dataset } of [from, to]) {
      if (dataset.exact) formData.set(name, dataset.exact);
    }
  });
}

async function toggleLinesAround(link) {
  const row = link.closest(".log-row");
  const open = link.ariaExpanded !== "true";
  link.ariaExpanded = String(open);
  if (row.nextElementSibling?.matches(".log-around")) row.nextElementSibling.remove();
  if (!open) return;
  const address = new URL(link.href);
  address.pathname += "/around";
  try {
    const lines = (await fetchHTML(address)).querySelector(".log-around");
    if (link.ariaExpanded !== "true" || row.nextElementSibling?.matches(".log-around")) return;
    row.after(lines);
    lines.scrollIntoView({ block: "nearest" });
  } catch {
    location.assign(link.href); // the whole page says what is wrong
  }
}

watchTimeRange(document.getElementById("filters"));
document.addEventListener("click", (event) => {
  if (!event.target.matches("[data-around]") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  toggleLinesAround(event.target);
});
