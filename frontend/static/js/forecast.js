// Create Task: says, while the form is filled in, whether its job would start now.
import { morph, parseHTML, scriptHeaders } from "./html.js";

const afterTyping = 400;
// The pool changes too, while the form stays as it is.
const whileIdle = 10_000;
const form = document.getElementById("task");
let timer;
let asking;

async function ask() {
  const data = new FormData(form);
  form.querySelectorAll("[type=file]").forEach(({ name }) => data.delete(name));
  data.set("forecast", "true");
  const response = await fetch(form.action, { method: "POST", body: data, headers: scriptHeaders, signal: asking.signal });
  if (!response.ok) throw new Error(response.statusText);
  morph(document.getElementById("forecast"), parseHTML(await response.text()).querySelector("#forecast"));
}

function askIn(delay) {
  clearTimeout(timer);
  asking?.abort();
  const { signal } = (asking = new AbortController());
  timer = setTimeout(async () => {
    try {
      if (!document.hidden) await ask();
    } catch {
      // No forecast is better than a stale one.
      if (!signal.aborted) document.getElementById("forecast").replaceChildren();
    }
    if (!signal.aborted) askIn(whileIdle);
  }, delay);
}

form.addEventListener("input", () => askIn(afterTyping));
askIn(0);
