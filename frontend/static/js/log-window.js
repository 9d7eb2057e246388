// The part of a log that is in the page: a few chunks of rows, however long the log is.

/** Many screens, and still quick to lay out. */
const maxRows = 2500;
/** A live chunk takes new lines until it has this many. */
const chunkRows = 300;

const rowsOf = (element) => element.querySelectorAll(".log-chunk > .log-row");

export class LogWindow {
  constructor(scroller) {
    this.scroller = scroller;
    this.chunks = scroller.querySelector("#chunks");
  }

  get first() {
    return this.chunks.firstElementChild;
  }

  get last() {
    return this.chunks.lastElementChild;
  }

  /** How far the end is below the last visible line, in pixels. */
  get below() {
    return this.scroller.scrollHeight - this.scroller.scrollTop - this.scroller.clientHeight;
  }

  scrollToEnd() {
    this.scroller.scrollTop = this.scroller.scrollHeight;
  }

  scrollToTarget() {
    const target = this.chunks.querySelector(".target");
    if (target) this.scroller.scrollTop = target.offsetTop - this.scroller.clientHeight / 2;
  }

  replace(chunk) {
    this.chunks.replaceChildren(chunk);
  }

  prepend(chunk) {
    this.#keepingPlace(() => this.chunks.prepend(chunk));
    this.#trim(() => this.last);
  }

  append(chunk) {
    delete this.last.dataset.atEnd;
    this.chunks.append(chunk);
    this.#keepingPlace(() => this.#trim(() => this.first));
  }

  /** Adds lines from the live feed. A folded row comes again when it grows. */
  appendLive(chunk, folded) {
    if (folded) {
      const shown = new Map([...rowsOf(this.chunks)].map((row) => [row.dataset.line, row]));
      for (const row of rowsOf(chunk)) shown.get(row.dataset.line)?.replaceWith(row);
    }
    if (this.last.childElementCount < chunkRows || chunk.childElementCount === 0) {
      this.last.append(...chunk.children);
      Object.assign(this.last.dataset, { newer: chunk.dataset.newer, atEnd: "" });
    } else {
      // The feed gives no cursor that leads back.
      chunk.dataset.unanchored = "";
      this.append(chunk);
    }
  }

  /** Replaces every chunk with one that holds the first row, which stays where it is. */
  reanchor(chunk) {
    const [row] = rowsOf(this.first);
    const offset = row.offsetTop - this.scroller.scrollTop;
    this.replace(chunk);
    const target = chunk.querySelector(".target");
    target.classList.remove("target");
    this.scroller.scrollTop = target.offsetTop - offset;
  }

  #trim(farthest) {
    while (this.chunks.childElementCount > 2 && rowsOf(this.chunks).length > maxRows) farthest().remove();
  }

  #keepingPlace(changeAbove) {
    const { scrollHeight, scrollTop } = this.scroller;
    changeAbove();
    this.scroller.scrollTop = scrollTop + this.scroller.scrollHeight - scrollHeight;
  }
}
