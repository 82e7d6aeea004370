// The list of sessions, which is a drawer on a narrow screen.

/** @import { Overview } from "./wire.js" */
import * as api from "./api.js";
import { element, find, setText } from "./dom.js";
import { addressOf, recall } from "./tab.js";

const PAGE = 50;
const MOST = 1000;
const STATES = { waiting: "Needs you", running: "Working", error: "Failed", interrupted: "Stopped", completed: "" };

export class Sidebar {
  /** How many sessions wait for an answer. */
  waiting = 0;
  #list = find("sessions", HTMLElement);
  #more = find("more-sessions", HTMLButtonElement);
  #opener = find("open-menu", HTMLButtonElement);
  #limit = PAGE;
  /** Kept from one listing to the next, so that the focus stays. @type {Map<string, Row>} */
  #rows = new Map();
  /** @type {string | null} */
  #current = null;

  /** @param {() => void} refresh */
  constructor(refresh) {
    this.#more.onclick = () => {
      this.#limit = Math.min(MOST, this.#limit + PAGE);
      refresh();
    };
    this.#opener.onclick = () => this.#slide(true);
    for (const closer of ["close-menu", "scrim"]) find(closer, HTMLElement).onclick = () => this.#slide(false);
    find("sidebar", HTMLElement).onclick = ({ target }) => {
      if (target instanceof Element && target.closest("a")) this.#slide(false);
    };
    addEventListener("keydown", ({ key }) => key === "Escape" && this.#slide(false));
    addEventListener("resize", () => this.#opener.offsetParent ?? this.#slide(false));
    addEventListener("keychange", showKeyState);
    showKeyState();
  }

  async refresh() {
    let sessions = await api.sessions(this.#limit);
    // Those that wait come first, so more of them may follow a page that ends with one.
    while (sessions.length === this.#limit && this.#limit < MOST && sessions.at(-1)?.has_pending_requests) {
      this.#limit += PAGE;
      sessions = await api.sessions(this.#limit);
    }
    const rows = new Map(sessions.map(({ session_id: id }) => [id, this.#rows.get(id) ?? new Row(id)]));
    for (const [id, row] of this.#rows) if (!rows.has(id)) row.element.remove();
    this.#rows = rows;
    for (const [place, session] of sessions.entries()) {
      const row = rows.get(session.session_id);
      row?.show(session, session.has_pending_requests ? "waiting" : session.status);
      const occupant = this.#list.children[place] ?? null;
      if (row && row.element !== occupant) this.#list.insertBefore(row.element, occupant);
    }
    this.waiting = sessions.filter((session) => session.has_pending_requests).length;
    this.#more.hidden = sessions.length < this.#limit || this.#limit === MOST;
    setText(find("no-sessions", HTMLElement), sessions.length === 0 ? "No sessions yet." : "");
    this.select(this.#current);
  }

  /** @param {string | null} id */
  select(id) {
    this.#current = id;
    for (const [own, row] of this.#rows) row.link.ariaCurrent = own === id ? "page" : null;
  }

  /** @param {boolean} open */
  #slide(open) {
    if (document.body.classList.contains("menu-open") === open) return;
    document.body.classList.toggle("menu-open", open);
    find("main", HTMLElement).inert = open;
    this.#opener.ariaExpanded = String(open);
    (open ? find("close-menu", HTMLElement) : this.#opener).focus();
  }
}

class Row {
  #title = element("span", "session-title");
  #about = element("span");
  #state = element("span");

  /** @param {string} id */
  constructor(id) {
    this.link = element("a", { href: addressOf(id) }, this.#title, element("small", {}, this.#about, this.#state));
    this.element = element("li", {}, this.link);
  }

  /**
   * @param {Overview} session
   * @param {keyof typeof STATES} state
   */
  show({ title, agent, updated_at }, state) {
    setText(this.#title, title);
    setText(this.#about, `${agent} · ${age(new Date(updated_at))}`);
    setText(this.#state, STATES[state]);
    this.#state.className = `session-state is-${state}`;
  }
}

/** @param {Date} moment */
function age(moment) {
  const minutes = Math.floor((Date.now() - moment.getTime()) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return moment.toLocaleDateString("en", { month: "short", day: "numeric" });
}

function showKeyState() {
  const words = find("key-state", HTMLElement).lastElementChild;
  const state = recall("key") ? "This tab holds an approval key" : "No approval key in this tab";
  if (words) setText(words, state);
}
