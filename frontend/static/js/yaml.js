// Create Task: keeps the equivalent YAML in step with the form, while it is unfolded.
import { ask, form } from "./task-form.js";

const afterTyping = 200;
let timer;
let asking;

function refreshSoon() {
  clearTimeout(timer);
  asking?.abort();
  const { signal } = (asking = new AbortController());
  timer = setTimeout(async () => {
    if (!document.getElementById("as-file").open) return;
    const answer = await ask("yaml", signal).catch(() => null);
    if (!signal.aborted) document.getElementById("yaml").textContent = answer?.textContent ?? "# The server could not be reached.";
  }, afterTyping);
}

form.addEventListener("input", refreshSoon);
form.addEventListener("toggle", refreshSoon, true);
