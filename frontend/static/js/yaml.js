// Create Task: keeps the equivalent YAML in step with the form, while it is unfolded.
import { parseHTML, scriptHeaders } from "./html.js";

const afterTyping = 200;
const form = document.getElementById("task");
let timer;
let asking;

async function refresh(signal) {
  const data = new FormData(form);
  form.querySelectorAll("[type=file]").forEach(({ name }) => data.delete(name));
  data.set("yaml", "true");
  const response = await fetch(form.action, { method: "POST", body: data, headers: scriptHeaders, signal });
  if (!response.ok) throw new Error(response.statusText);
  return parseHTML(await response.text()).querySelector("#yaml").textContent;
}

function refreshSoon() {
  clearTimeout(timer);
  asking?.abort();
  const { signal } = (asking = new AbortController());
  timer = setTimeout(async () => {
    if (!document.getElementById("as-file").open) return;
    const text = await refresh(signal).catch(() => "# The server could not be reached.");
    if (!signal.aborted) document.getElementById("yaml").textContent = text;
  }, afterTyping);
}

form.addEventListener("input", refreshSoon);
form.addEventListener("toggle", refreshSoon, true);
