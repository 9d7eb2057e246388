// What the scripts of Create Task share.
import { parseHTML, scriptHeaders } from "./html.js";

export const form = document.getElementById("task");

/** Returns the form's text, with the input that says what is asked of it. */
export function textFor(question) {
  const data = new FormData(form);
  form.querySelectorAll("[type=file]").forEach(({ name }) => data.delete(name));
  data.set(question, "true");
  return data;
}

/** Returns the part of the page, of the same id, that answers a question about the form. */
export async function ask(question, signal) {
  const response = await fetch(form.action, { method: "POST", body: textFor(question), headers: scriptHeaders, signal });
  if (!response.ok) throw new Error(response.statusText);
  return parseHTML(await response.text()).querySelector(`#${question}`);
}
