// The server names a problem's input as the API does. Only the page knows its label.

function labelOf(input) {
  const label = (input.labels?.[0] ?? input.querySelector(":scope > :is(legend, th)"))?.textContent.trim();
  // Rows repeat their labels, and are told apart by their first input.
  const first = input.closest("[data-item]")?.querySelector("input, select");
  return label && first?.value && first !== input ? `${label} of ${first.value}` : label;
}

/** Calls the inputs in the lists of problems below root by their labels, and returns root. */
export function labelProblems(root) {
  for (const link of root.querySelectorAll("[data-input]")) {
    const input = document.getElementById(link.dataset.input);
    link.textContent = (input && labelOf(input)) || link.textContent;
  }
  return root;
}
