// Create Task: rows for roles and datasets, and sending the form without leaving the page,
// so that a refusal keeps the files that were chosen.
import { parseHTML, scriptHeaders } from "./html.js";
import { labelProblems } from "./problems.js";
import { form, textFor } from "./task-form.js";

const byId = (id) => document.getElementById(id);

// A row's number is part of its inputs' names.
function renumber(list) {
  list.querySelectorAll("[data-item]").forEach((row, number) => {
    for (const element of row.querySelectorAll("*")) {
      for (const attribute of element.attributes) {
        if (attribute.name !== "value") attribute.value = attribute.value.replace(/^\w+\[\d+\]/, `${list.dataset.list}[${number}]`);
      }
    }
  });
  form.dispatchEvent(new Event("input"));
}

function addRow(list) {
  const spare = list.querySelector("[data-spare]");
  const row = spare.cloneNode(true);
  delete row.dataset.spare;
  spare.before(row);
  renumber(list);
  row.querySelector("input, select").focus();
}

function removeRow(list, row) {
  row.remove();
  renumber(list);
  list.querySelector("[data-add-item]").focus();
}

function showAgain(answered) {
  answered.querySelector("#pickers").replaceWith(byId("pickers"));
  form.replaceChildren(...answered.childNodes);
  labelProblems(form);
  form.querySelector("[data-refusal], [data-saved]").focus();
}

// XMLHttpRequest, since fetch cannot report an upload's progress.
function post(data) {
  const request = new XMLHttpRequest();
  request.open("POST", form.action);
  Object.entries(scriptHeaders).forEach(([name, value]) => request.setRequestHeader(name, value));
  request.upload.onprogress = ({ loaded, total }) => Object.assign(byId("upload"), { hidden: false, max: total, value: loaded });
  return new Promise((resolve) => {
    request.onloadend = () => resolve(request);
    request.send(data);
  });
}

// The form is checked without its files first, so that a typo costs no upload.
async function submit(saving) {
  const check = await post(textFor(saving ? "save_template" : "check"));
  return check.status === 204 ? post(new FormData(form)) : check;
}

async function send(saving) {
  byId("ok").disabled = true;
  byId("upload-error").textContent = "";
  const answer = await submit(saving);
  if (answer.status === 200 && !saving) {
    location.assign(answer.responseURL);
    return;
  }
  byId("ok").disabled = false;
  byId("upload").hidden = true;
  const isText = answer.getResponseHeader("Content-Type")?.startsWith("text/plain");
  const answered = !isText && parseHTML(answer.response).querySelector("#task");
  if (answered) {
    showAgain(answered);
  } else {
    byId("upload-error").textContent = isText ? answer.response : "The server could not be reached, or takes no files this large. Try again.";
  }
}

// Back may bring this page out of the browser's cache, with a key that is used up.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  byId("ok").disabled = false;
  byId("upload").hidden = true;
  form.elements.key.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!byId("ok").disabled) send(event.submitter?.name === "save_template");
});
form.addEventListener("click", ({ target }) => {
  const list = target.closest("[data-list]");
  if (target.closest("[data-add-item]")) addRow(list);
  if (target.closest("[data-remove-item]")) removeRow(list, target.closest("[data-item]"));
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
