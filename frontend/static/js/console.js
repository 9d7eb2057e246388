// What every page gains from scripts. Each page also works without them.
import { watchKeys } from "./keys.js";
import { keepLive } from "./live.js";
import { labelProblems } from "./problems.js";
import { localizeTimes } from "./time.js";

const yearInSeconds = 365 * 24 * 3600;
/** Often enough for "5 min ago" to stay true on a page that is left open. */
const clockTick = 20_000;
const copiedFor = 1500;

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  document.cookie = `trainyard_theme=${root.dataset.theme}; path=/; max-age=${yearInSeconds}; samesite=lax`;
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  // Only a secure origin has a clipboard. Elsewhere the text is left selected.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(source.textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), copiedFor);
}

// A filter form applies a choice at once, keeps the address short, and gives
// the focus back on the page that it leads to.
function watchFilters(form) {
  form.addEventListener("formdata", ({ formData }) => {
    for (const name of new Set(formData.keys())) {
      if (formData.getAll(name).every((value) => value === "")) formData.delete(name);
    }
  });
  form.addEventListener("submit", () => sessionStorage.setItem("focus", document.activeElement.id));
  document.addEventListener("change", ({ target }) => {
    if (target.form === form && target.matches("select, [type=checkbox]")) form.requestSubmit();
  });
  document.getElementById(sessionStorage.getItem("focus"))?.focus();
  sessionStorage.removeItem("focus");
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-theme-switch]")) switchTheme();
  if (target.matches("[data-copy]")) copy(target);
});
document.querySelectorAll("form[data-filters]").forEach(watchFilters);
labelProblems(document);
document.querySelector("[data-refusal]")?.focus();
localizeTimes(document);
setInterval(() => localizeTimes(document, "ago"), clockTick);
watchKeys();
keepLive();
