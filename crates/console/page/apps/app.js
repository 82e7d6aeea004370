// One app: how it stands, its logs, and what can be done to it.

/** @import { Child } from "../dom.js" */
/** @import { App, AppView, Finding, Phase } from "./views.js" */
import { button, element } from "../dom.js";
import { restart } from "./attention.js";
import { shortened } from "./credit.js";
import { domainsPanel, releasesPanel, secretsPanel, servicesPanel, snapshotsPanel } from "./details.js";
import { runJob } from "./job.js";
import { Logs } from "./logs.js";
import { Slot, argumentFor, callout, day, hasBackupTrouble, isOpen, lastBackup, nameOf, phaseOf } from "./pieces.js";
import { reading, sentences, stateMark, webAddress } from "./pieces.js";

const TONES = /** @type {const} */ ({ note: "good", warning: "warn", error: "bad" });

export class AppScreen {
  title = "App";
  #head = new Slot(element("div", "app-head"));
  #diagnosis = new Slot(element("section", { className: "callouts", ariaLabel: "Diagnosis" }));
  #figures = new Slot(element("dl", "figures app-figures"));
  #logsPlace = element("div");
  #releases = new Slot();
  #snapshots = new Slot();
  #services = new Slot();
  #domains = new Slot();
  #secrets = new Slot();
  element = element(
    "div",
    "screen",
    ...[this.#head, this.#diagnosis, this.#figures].map((slot) => slot.element),
    this.#logsPlace,
    element(
      "div",
      "panel-columns",
      element("div", {}, this.#services.element, this.#releases.element),
      element("div", {}, this.#domains.element, this.#secrets.element, this.#snapshots.element),
    ),
  );
  /** @type {Logs | null} */
  #logs = null;

  /** @param {string} lease */
  constructor(lease) {
    this.path = `apps/${lease}`;
    // Asked for now, they come before the rest in the service's questions to the provider.
    this.#showLogs(lease, true);
  }

  /** @param {AppView} view */
  show({ app, time = "", network, doctor, releases, list_secrets: secrets, list_backups: snapshots }) {
    this.element.hidden = app === undefined;
    if (app === null) {
      this.#head.show(null, () => [missing()]);
      this.#showLogs("", false);
    }
    if (!app) return app === undefined;
    this.title = nameOf(app);
    const phase = phaseOf(app, time);
    const isActive = isOpen(app) && app.phase !== "pending";
    const names = [app.name, app.hasTwin, isOpen(app)];
    const isSimulated = network?.containers === "simulated";
    const canRestore = doctor?.rescue === "restore" && !app.successor;
    this.#head.show([names, phase, app.urls, canRestore], () => head(app, phase, isSimulated, canRestore));
    this.#diagnosis.show([phase, app.successor, doctor, app.backup], () => diagnosis(app, doctor));
    const figures = figuresOf(app, time);
    this.#figures.show(figures, () => figures.map(([name, value]) => figure(name, value)));
    this.#services.show([app.services, app.ports], () => [servicesPanel(app)]);
    /** @type {(slot: Slot, facts: unknown, build: () => HTMLElement) => void} */
    const whileActive = (slot, facts, build) => slot.show([isActive, names, facts], () => [isActive && build()]);
    whileActive(this.#releases, releases, () => releasesPanel(app, releases));
    whileActive(this.#domains, [app.services, app.ports, doctor], () => domainsPanel(app, doctor?.findings));
    whileActive(this.#secrets, secrets, () => secretsPanel(app, secrets));
    whileActive(this.#snapshots, [app.backup ?? String(app.backup), snapshots], () => snapshotsPanel(app, snapshots));
    // A provider keeps the logs of a lease that it closed, which say why.
    this.#showLogs(app.leaseUuid, isActive || app.phase === "lost");
    const parts = [doctor, releases, secrets, snapshots];
    const isUnread = parts.some((part) => part && !part.problem && Object.keys(part).length === 1);
    return phase === "unasked" || isUnread || (isActive && app.backup === undefined);
  }

  leave() {
    this.#logs?.stop();
  }

  /**
   * @param {string} lease
   * @param {boolean} isWanted
   */
  #showLogs(lease, isWanted) {
    if (isWanted === (this.#logs !== null)) return;
    this.#logs?.stop();
    this.#logs = isWanted ? new Logs(lease) : null;
    this.#logsPlace.replaceChildren(...(this.#logs ? [this.#logs.element] : []));
  }
}

function missing() {
  const words = [
    element("b", {}, "There is no such app"),
    element("p", {}, "It may belong to another wallet or network."),
  ];
  return callout("quiet", words, element("a", { className: "button small", href: "#apps" }, "Show all apps"));
}

/** @type {(app: App, phase: Phase, isSimulated: boolean, canRestore: boolean) => Child[]} */
function head(app, phase, isSimulated, canRestore) {
  const name = nameOf(app);
  const addresses = [...app.urls, ...(app.databaseUrls ?? [])].map((url) => webAddress(url, isSimulated));
  const title = element("div", "app-title", element("h2", {}, name), stateMark(phase));
  const restore = () => runJob(`Restore ${name}`, ["restore", app.leaseUuid], { showsApp: true });
  const takeDown = () => runJob(`Take down ${name}`, ["down", argumentFor(app)]);
  const actions = [
    canRestore && button("Restore", "button primary", restore),
    isOpen(app) && phase !== "pending" && button("Restart", "button", () => restart(app)),
    isOpen(app) && button("Take down", "button grave", takeDown),
  ];
  return [element("div", {}, title, ...addresses), element("div", "actions", ...actions)];
}

/** @type {(app: App, doctor: AppView["doctor"]) => Child[]} */
function diagnosis(app, doctor) {
  const [first, ...others] = doctor?.findings ?? [];
  const newer = app.successor && element("a", { className: "button small", href: `#app=${app.successor}` }, "Show it");
  const successor = newer && callout("quiet", [element("b", {}, "This app has a newer lease")], newer);
  if (doctor?.problem)
    return [successor, callout("warn", [element("b", {}, "No diagnosis"), sentences(doctor.problem)])];
  if (!first) return [successor, element("div", "callout quiet", reading("Examining the app"))];
  const troubles = others.filter(({ severity }) => severity !== "note");
  // Whoever ended an app on purpose needs no alarm.
  const tone = app.phase === "ended" ? "quiet" : TONES[first.severity];
  const backup = hasBackupTrouble(app) && `Its backup ${app.backup?.state === "late" ? "is late" : "has failed"}`;
  return [
    successor,
    callout(tone, [sentences(first.message, "lines strong"), remedyOf(first)]),
    ...troubles.map((finding) => {
      const topic = element("b", {}, finding.topic.charAt(0).toUpperCase() + finding.topic.slice(1));
      const words = [topic, sentences(finding.message), !repeats(finding, first) && remedyOf(finding)];
      return callout(tone === "good" ? "warn" : "quiet", words);
    }),
    backup && callout("warn", [element("b", {}, backup), app.backup?.reason && sentences(app.backup.reason)]),
  ];
}

/** @type {(finding: Finding, first: Finding) => boolean} */
const repeats = (finding, first) => first.remedy?.includes(finding.remedy ?? "") ?? false;

/** @param {Finding} finding */
function remedyOf({ remedy }) {
  return remedy && sentences(`What to do: ${remedy}.`);
}

/** @type {(app: App, now: string) => [string, string][]} */
function figuresOf(app, now) {
  const spent = shortened(app.costSoFar ?? "Unknown").replace("nothing", "Nothing");
  if (!isOpen(app)) {
    return [
      ["Cost in all", spent],
      ["Created", day(app.createdAt)],
      ["Ended", app.endedAt ? day(app.endedAt) : "Unknown"],
    ];
  }
  const uncounted = app.phase === "running" || app.phase === "down" ? "No fixed limit" : "Unknown";
  return [
    ["A month", app.monthly],
    ["Cost so far", spent],
    ["Failures left", String(app.failuresLeft ?? uncounted)],
    ["Last backup", lastBackup(app, now)],
  ];
}

/** @type {(name: string, value: string) => HTMLElement} */
function figure(name, value) {
  return element("div", {}, element("dt", {}, name), element("dd", {}, value));
}
