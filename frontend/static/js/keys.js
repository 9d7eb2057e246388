// Single keys: j and k walk a table's rows, and data-key gives any control its own.

function walkRows(step) {
  const rows = [...document.querySelectorAll("[data-row]")];
  rows[Math.max(rows.indexOf(document.activeElement) + step, 0)]?.focus();
}

function press(control) {
  if (control.matches("input")) {
    control.focus();
    control.select();
  } else {
    control.click();
  }
}

export function watchKeys() {
  document.addEventListener("keydown", (event) => {
    const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    const control = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === event.key);
    if (control) {
      event.preventDefault();
      press(control);
    } else if (event.key === "j" || event.key === "k") {
      walkRows(event.key === "j" ? 1 : -1);
    }
  });
}
