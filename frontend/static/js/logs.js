// The Logs tab: pages in lines as the reader scrolls, and follows the job while
// the reader stays at the end.
import { fetchHTML, parseHTML, Refusal } from "./html.js";
import { Histogram } from "./log-histogram.js";
import { LogWindow } from "./log-window.js";
import "./search.js";

/** The next page is read this many pixels before it is needed. */
const lookAhead = 800;
/** Within this many pixels, the reader counts as being at the end. */
const endSlack = 24;
const retryDelay = 1500;
/** How often a log that is too fast to follow is read again from its end. */
const skipDelay = 500;

const byId = (id) => document.getElementById(id);
const sleep = (delay) => new Promise((resolve) => setTimeout(resolve, delay));

function address(base, parameters) {
  const url = new URL(base, location.href);
  Object.entries(parameters).forEach(([name, value]) => url.searchParams.set(name, value));
  return url;
}

function showStatus(text, tone = "") {
  Object.assign(byId("log-status"), { textContent: text, className: `badge ${tone}`, hidden: !text });
}

function showNotice(text) {
  Object.assign(byId("log-notice"), { textContent: text, hidden: false });
}

class LogTab {
  /** The live feed, while one is open. */
  #feed = null;
  #busy = false;
  #refused = false;

  constructor(element) {
    this.element = element;
    this.lines = new LogWindow(element);
    this.histogram = new Histogram(byId("histogram"));
    this.running = "follow" in element.dataset;
  }

  start() {
    const { opens } = this.element.dataset;
    if (opens === "end") this.lines.scrollToEnd();
    if (opens === "line") this.lines.scrollToTarget();
    this.element.addEventListener("scroll", () => this.#settle(), { passive: true });
    // A browser allows few connections to a server, so a hidden tab gives its own up.
    document.addEventListener("visibilitychange", () => this.#settle());
    new ResizeObserver(() => this.#feed && this.lines.scrollToEnd()).observe(this.element);
    this.histogram.refresh();
    this.#settle();
  }

  /** Does whatever the reader's place in the log calls for. */
  #settle() {
    if (this.#busy || this.#refused) return;
    const { first, last, below } = this.lines;
    const atEnd = "atEnd" in last.dataset;
    const following = this.running && atEnd && below <= endSlack && !document.hidden;
    if (!following) this.#pause();

    if (this.element.scrollTop < lookAhead && (first.dataset.older || "unanchored" in first.dataset)) {
      this.#work(() => this.#readOlder(following));
    } else if (!atEnd && below < lookAhead) {
      this.#work(async () => this.lines.append(await this.#read({ after: last.dataset.newer })));
    } else if (following && !this.#feed) {
      this.#follow();
    }
  }

  /** Runs one change of the window at a time, with the feed closed. */
  async #work(change) {
    this.#busy = true;
    this.#closeFeed();
    try {
      await change();
    } catch (error) {
      if (error instanceof Refusal) this.#refuse(error.message);
      else await this.#awaitServer();
    }
    this.#busy = false;
    this.#settle();
  }

  async #read(place) {
    return this.#take(await fetchHTML(address(this.element.dataset.lines, place)));
  }

  /** Shows an update's notice and unfinished lines, and returns its chunk. */
  #take(update) {
    const chunk = update.querySelector(".log-chunk");
    const notice = update.querySelector("#log-notice");
    if (notice && byId("log-notice").hidden) showNotice(notice.textContent);
    if ("atEnd" in chunk.dataset) byId("open-lines").replaceWith(update.querySelector("#open-lines"));
    return chunk;
  }

  async #readOlder(following) {
    const { first } = this.lines;
    if (first.dataset.older) {
      this.lines.prepend(await this.#read({ before: first.dataset.older }));
    } else {
      this.lines.reanchor(await this.#read({ line: first.querySelector(".log-row").dataset.line }));
    }
    if (following) this.lines.scrollToEnd();
  }

  #follow() {
    const feed = new EventSource(address(this.element.dataset.follow, { after: this.lines.last.dataset.newer }));
    feed.addEventListener("message", ({ data }) => this.#showLive(JSON.parse(data)));
    feed.addEventListener("problem", ({ data }) => {
      const { code, detail } = JSON.parse(data);
      if (code === "behind") this.#work(() => this.#skipToEnd());
      else this.#refuse(`No more lines can be shown: ${detail}.`);
    });
    feed.addEventListener("error", () => this.#work(() => this.#reconnect()));
    this.#feed = feed;
  }

  #showLive({ html, end }) {
    // The reader may have scrolled up before the event that says so. Nothing is
    // lost: the next feed starts from the last line shown.
    if (this.lines.below > endSlack) {
      this.#settle();
      return;
    }
    const chunk = this.#take(parseHTML(html));
    if (chunk.childElementCount > 0) this.histogram.refresh();
    this.lines.appendLive(chunk, byId("fold").checked);
    this.lines.scrollToEnd();
    showStatus("Live", "success");
    if (end) {
      this.running = false;
      this.#pause();
    }
  }

  async #skipToEnd() {
    await sleep(skipDelay);
    const chunk = await this.#read({});
    if (this.lines.below > endSlack) return;
    this.lines.replace(chunk);
    this.lines.scrollToEnd();
    this.histogram.refresh();
  }

  /** A feed cannot tell why it failed, and a page of lines can. */
  async #reconnect() {
    await this.#awaitServer();
    await fetchHTML(address(this.element.dataset.lines, { after: this.lines.last.dataset.newer }));
  }

  async #awaitServer() {
    showStatus("Reconnecting", "warning");
    await sleep(retryDelay);
  }

  #pause() {
    this.#closeFeed();
    showStatus(this.running ? "Paused: go to the end to follow" : "");
  }

  #refuse(why) {
    this.#refused = true;
    this.#closeFeed();
    showStatus("");
    showNotice(why);
  }

  #closeFeed() {
    this.#feed?.close();
    this.#feed = null;
  }
}

// A line's link changes the address without loading the page again.
function markLine(event) {
  const link = event.target.closest(".log-chunk > .log-row a.log-time");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  document.querySelector(".log-chunk > .target")?.classList.remove("target");
  link.parentElement.classList.add("target");
  history.replaceState(null, "", link.href);
}

if (byId("log")) {
  byId("log").addEventListener("click", markLine);
  new LogTab(byId("log")).start();
}
