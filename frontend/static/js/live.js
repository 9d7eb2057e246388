// Keeps each element with data-live up to date, from the address in that
// attribute or else the page's own. It stops when the server drops the attribute.
import { fetchHTML, morph, Refusal } from "./html.js";

const interval = 2000;
/** A request that hangs would otherwise leave a stale page that looks current. */
const patience = 30_000;

// A form may end the session, as a new password does, so nothing is asked while one is on its way.
let asking = new AbortController();
addEventListener("submit", () => {
  asking.abort();
  setTimeout(() => (asking = new AbortController()), patience);
});

async function refresh(signal) {
  const regions = [...document.querySelectorAll("[data-live]")];
  const pages = new Map();
  for (const region of regions) {
    const address = region.dataset.live || document.body.dataset.self;
    if (!pages.has(address)) pages.set(address, await fetchHTML(address, AbortSignal.any([signal, AbortSignal.timeout(patience)])));
    const wanted = pages.get(address).querySelector(`#${region.id}`);
    if (wanted) morph(region, wanted);
  }
}

export async function keepLive() {
  const offline = document.getElementById("offline");
  while (document.querySelector("[data-live]")) {
    await new Promise((resolve) => setTimeout(resolve, interval));
    const { signal } = asking;
    if (document.hidden || signal.aborted) continue;
    try {
      await refresh(signal);
      offline.hidden = true;
    } catch (error) {
      if (signal.aborted) continue;
      offline.textContent = error instanceof Refusal ? "Not updating: reload the page" : "No answer: trying again";
      offline.hidden = false;
      offline.title = error.message;
    }
  }
}
