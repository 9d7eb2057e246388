// Tells the server, and the viewer, in which zone a form's times are typed.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

for (const element of document.querySelectorAll("[data-zone]")) {
  element[element instanceof HTMLInputElement ? "value" : "textContent"] = zone;
}
