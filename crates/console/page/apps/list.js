// The list of apps, under what needs a person and the credit.

/** @import { Listed } from "../wire.js" */
/** @import { App, Credit, ListView, Phase } from "./views.js" */
import * as api from "../api.js";
import { element, icon, setText } from "../dom.js";
import { count } from "../literal.js";
import { troubleCallout, troubleOf, troubles, waitingPlans } from "./attention.js";
import { creditPanel, endOf, shortened } from "./credit.js";
import { Slot, addressOfApp, ago, hasBackupTrouble, isOpen, lastBackup, nameOf, panel, phaseOf } from "./pieces.js";
import { stateMark, webAddress } from "./pieces.js";
import { watchWaitingPlans } from "./waiting.js";

const COLUMNS = ["Name", "State", "Address", "A month", "Last backup"];
/** The rest are a press away, so that a provider's outage does not push the list out of sight. */
const TROUBLES_SHOWN = 4;
const SESSIONS_LAST_MS = 3000;
const BY_NAME = new Intl.Collator("en", { numeric: true });

export class ListScreen {
  path = "apps";
  title = "Apps";
  #troubles = new Slot(element("div", "callouts"));
  #credit = new Slot();
  #count = element("span", "faint");
  #body = element("tbody");
  #table = element(
    "table",
    "app-table",
    element("thead", {}, element("tr", {}, ...COLUMNS.map((name) => element("th", { scope: "col" }, name)))),
    this.#body,
  );
  #empty = element(
    "div",
    "no-apps",
    element("h3", {}, "No apps yet"),
    element("p", "faint", "Start from a template, an image or this folder. You see the price before anything is paid."),
    element("a", { className: "button primary", href: "#apps=new" }, "Choose an app"),
  );
  #ended = new Slot();
  element = element(
    "div",
    "screen",
    element(
      "section",
      { className: "needs-you", ariaLabel: "Needs you" },
      element("h2", {}, "Needs you"),
      waitingPlans,
      this.#troubles.element,
    ),
    this.#credit.element,
    panel("Your apps", this.#count, this.#table, this.#empty),
    this.#ended.element,
  );
  /** Kept from one reading to the next, so that the focus stays. @type {Map<string, Slot>} */
  #rows = new Map();
  /** @type {Credit[]} */
  #creditLines = [];
  /** @type {Listed[]} */
  #sessions = [];
  #sessionsAskedAt = -Infinity;
  /** @type {(() => void) | null} */
  #stopWatchingPlans = null;

  /** @param {ListView} view */
  show(view) {
    const { apps, credit = [], interrupted = [], time = "", network, accountName } = view;
    this.element.hidden = !apps;
    if (!apps) return true;
    this.#stopWatchingPlans ??= watchWaitingPlans(view);
    this.#creditLines = credit;
    this.#readSessions();
    this.#showTroubles(troubles({ apps, credit, interrupted, time, accountName }, this.#sessions));
    const creditFacts = credit.map((line) => [shortened(line.left), line.monthly, line.runway, endOf(line, time)]);
    this.#credit.show([creditFacts, accountName], () => [creditPanel(credit, time, accountName)]);
    const open = apps.filter(isOpen).toSorted(byNeedAndName);
    this.#showRows(open, time, network?.containers === "simulated");
    this.#showEnded(apps.filter((app) => !isOpen(app)).reverse(), time);
    return open.some((app) => phaseOf(app, time) === "unasked" || (app.phase !== "pending" && !("backup" in app)));
  }

  leave() {
    this.#stopWatchingPlans?.();
    this.#stopWatchingPlans = null;
  }

  /** The next reading shows them, so the list never waits for this. */
  async #readSessions() {
    if (performance.now() - this.#sessionsAskedAt < SESSIONS_LAST_MS) return;
    this.#sessionsAskedAt = performance.now();
    this.#sessions = await api.sessions(20).catch(() => []);
  }

  /** @param {import("./attention.js").Trouble[]} all */
  #showTroubles(all) {
    this.#troubles.show(all, () => {
      const callouts = all.map((trouble) => troubleCallout(trouble, () => this.#creditLines));
      const rest = callouts.splice(TROUBLES_SHOWN);
      return [...callouts, rest.length > 0 && folded(`${rest.length} more`, element("div", "callouts", ...rest))];
    });
  }

  /**
   * @param {App[]} apps
   * @param {string} now
   * @param {boolean} isSimulated
   */
  #showRows(apps, now, isSimulated) {
    const rows = new Map(apps.map(({ leaseUuid: id }) => [id, this.#rows.get(id) ?? new Slot(element("tr"))]));
    for (const [id, row] of this.#rows) if (!rows.has(id)) row.element.remove();
    this.#rows = rows;
    const focused = document.activeElement;
    for (const [place, app] of apps.entries()) {
      const row = /** @type {Slot} */ (rows.get(app.leaseUuid));
      const [phase, backup] = [phaseOf(app, now), lastBackup(app, now)];
      const facts = [app.name, phase, app.urls, app.services, app.monthly, backup, app.backup?.state];
      row.show(facts, () => cells(app, phase, backup, isSimulated));
      const occupant = this.#body.children[place] ?? null;
      if (row.element !== occupant) this.#body.insertBefore(row.element, occupant);
    }
    if (focused instanceof HTMLElement && this.#body.contains(focused)) focused.focus({ preventScroll: true });
    this.#table.hidden = apps.length === 0;
    this.#empty.hidden = apps.length > 0;
    setText(this.#count, apps.length > 0 ? count(apps.length, "app") : "");
  }

  /**
   * @param {App[]} apps
   * @param {string} now
   */
  #showEnded(apps, now) {
    const lines = apps.map((app) => ({
      href: addressOfApp(app),
      name: nameOf(app),
      when: ago(app.endedAt ?? now, now),
    }));
    this.#ended.show(lines, () => {
      const items = lines.map(({ href, name, when }) =>
        element("li", {}, element("a", { href }, name), element("span", "faint", when)),
      );
      return [items.length > 0 && folded(`${items.length} ended in the last week`, element("ul", "ended", ...items))];
    });
  }
}

/** @type {(one: App, other: App) => number} */
function byNeedAndName(one, other) {
  const need = (/** @type {App} */ app) => ({ bad: 0, warn: 1, none: 2 })[troubleOf(app)?.tone ?? "none"];
  return need(one) - need(other) || BY_NAME.compare(nameOf(one), nameOf(other));
}

/** @type {(app: App, phase: Phase, backup: string, isSimulated: boolean) => HTMLElement[]} */
function cells(app, phase, backup, isSimulated) {
  const [url] = app.urls;
  const domain = app.services.find((service) => service.domain)?.domain;
  const name = element("a", { href: addressOfApp(app) }, nameOf(app));
  const noAddress = phase === "running" ? (app.ports.length > 0 ? "No web address" : "Private") : "";
  const backupLook = hasBackupTrouble(app) ? "late" : app.backup?.lastGood ? "" : "faint";
  return [
    element("th", { scope: "row" }, name, domain && element("small", {}, domain)),
    element("td", "state-cell", stateMark(phase)),
    element("td", "address-cell", url ? webAddress(url, isSimulated) : element("span", "faint", noAddress)),
    element("td", "cost-cell", app.monthly),
    element("td", `backup-cell ${backupLook}`, backup),
  ];
}

/** @type {(summary: string, content: HTMLElement) => HTMLElement} */
function folded(summary, content) {
  return element("details", "row", element("summary", {}, element("span", "name", summary), icon("chevron")), content);
}
