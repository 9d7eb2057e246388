// The count of lines and their histogram, read again while lines arrive.
import { fetchHTML } from "./html.js";
import { full } from "./time.js";

const leastPause = 2000;
/** The pause is this many times the last count's duration, so that a slow search stays cheap. */
const pauseFactor = 5;

export class Histogram {
  #stale = false;
  #busy = false;

  constructor(element) {
    this.element = element;
  }

  async refresh() {
    this.#stale = true;
    if (this.#busy) return;
    this.#busy = true;
    while (this.#stale) {
      this.#stale = false;
      const start = performance.now();
      await this.#draw();
      await new Promise((resolve) => setTimeout(resolve, Math.max(leastPause, pauseFactor * (performance.now() - start))));
    }
    this.#busy = false;
  }

  async #draw() {
    const count = document.getElementById("log-count");
    try {
      const page = await fetchHTML(this.element.dataset.source);
      for (const bar of page.querySelectorAll("[data-from]")) {
        bar.querySelector("title").append(` from ${full(new Date(bar.dataset.from))}`);
      }
      count.textContent = page.querySelector("#log-count").textContent;
      this.element.replaceChildren(page.querySelector("#bars"));
    } catch {
      count.textContent = "The lines could not be counted";
    }
  }
}
