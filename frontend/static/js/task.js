// Create Task: rows for roles, and sending the form without leaving the page,
// so that a refusal keeps the files that were chosen.
import { parseHTML, scriptHeaders } from "./html.js";

const byId = (id) => document.getElementById(id);
const form = byId("task");
const roles = () => [...form.querySelectorAll("[data-role]")];

// A row's number is part of its inputs' names.
function renumberRoles() {
  roles().forEach((row, number) => {
    for (const element of row.querySelectorAll("*")) {
      for (const attribute of element.attributes) {
        if (attribute.name !== "value") attribute.value = attribute.value.replace(/^roles\[\d+\]/, `roles[${number}]`);
      }
    }
  });
}

function addRole() {
  const spare = form.querySelector("[data-spare]");
  const row = spare.cloneNode(true);
  delete row.dataset.spare;
  spare.before(row);
  renumberRoles();
  row.querySelector("input").focus();
}

function removeRole(row) {
  row.remove();
  renumberRoles();
  form.querySelector("[data-add-role]").focus();
}

function showRefusal(refused) {
  refused.querySelector("#pickers").replaceWith(byId("pickers"));
  form.replaceChildren(...refused.childNodes);
  form.querySelector("[data-refusal]").focus();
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
async function submit() {
  const withoutFiles = new FormData(form);
  form.querySelectorAll("[type=file]").forEach(({ name }) => withoutFiles.delete(name));
  withoutFiles.set("check", "true");
  const check = await post(withoutFiles);
  return check.status === 204 ? post(new FormData(form)) : check;
}

async function send() {
  byId("ok").disabled = true;
  byId("upload-error").textContent = "";
  const answer = await submit();
  if (answer.status === 200) {
    location.assign(answer.responseURL);
    return;
  }
  byId("ok").disabled = false;
  byId("upload").hidden = true;
  const isText = answer.getResponseHeader("Content-Type")?.startsWith("text/plain");
  const refused = !isText && parseHTML(answer.response).querySelector("#task");
  if (refused) {
    showRefusal(refused);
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
  if (!byId("ok").disabled) send();
});
form.addEventListener("click", ({ target }) => {
  if (target.closest("[data-add-role]")) addRole();
  if (target.closest("[data-remove-role]")) removeRole(target.closest("[data-role]"));
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
