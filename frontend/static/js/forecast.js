// Create Task: says, while the form is filled in, whether its job would start now.
import { morph } from "./html.js";
import { labelProblems } from "./problems.js";
import { ask, form } from "./task-form.js";

const afterTyping = 400;
// The pool changes too, while the form stays as it is.
const whileIdle = 10_000;
let timer;
let asking;

function askIn(delay) {
  clearTimeout(timer);
  asking?.abort();
  const { signal } = (asking = new AbortController());
  timer = setTimeout(async () => {
    try {
      if (!document.hidden) morph(document.getElementById("forecast"), labelProblems(await ask("forecast", signal)));
    } catch {
      // No forecast is better than a stale one.
      if (!signal.aborted) document.getElementById("forecast").replaceChildren();
    }
    if (!signal.aborted) askIn(whileIdle);
  }, delay);
}

form.addEventListener("input", () => askIn(afterTyping));
askIn(0);
