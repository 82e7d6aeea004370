// The panels of one app's screen.

/** @import { Child } from "../dom.js" */
/** @import { App, AppView, Difference, Finding, Release, Snapshot } from "./views.js" */
import { element, icon } from "../dom.js";
import { count, revealed } from "../literal.js";
import { askBeforePlan, choice, field, textInput } from "./form.js";
import { runJob } from "./job.js";
import { argumentFor, isOpen, minute, nameOf, panel, reading, sentences, smallButton } from "./pieces.js";

const NEWEST_SHOWN = 5;
const SIGNS = { added: "+", changed: "~", removed: "-" };
const OUTCOMES = { deploying: "Starting", active: "Current", superseded: "", failed: "Failed", unknown: "Unknown" };
/** @type {Record<string, string>} */
const SUBJECTS = { port: "public port" };

/** @param {App} app */
export function servicesPanel({ services, ports }) {
  const items = services.map(({ name, size, replicas }) => {
    const own = ports.filter(({ service }) => service === name);
    const published = own.map(({ port, address }) => element("small", {}, revealed(`${port} at ${address}`)));
    return item([element("b", {}, name)], element("span", "faint", `${replicas} × ${size}`), published);
  });
  return panel("Services", null, element("ul", "items", ...items));
}

/**
 * @param {App} app
 * @param {AppView["releases"]} part
 */
export function releasesPanel(app, part) {
  const all = part?.releases?.toReversed();
  const worked = all?.filter(({ outcome }) => outcome === "active" || outcome === "superseded") ?? [];
  // Only a change can be undone, and the start of an app that was held back for its address is none.
  const canRollBack = worked.some(({ differences }) => differences?.length && !differences.some(isHold));
  const rollBack = () => runJob(`Roll back ${nameOf(app)}`, ["rollback", argumentFor(app)]);
  const action = canRollBack && smallButton("Roll back", "Roll back", rollBack);
  return panel("Releases", action, ...listed(part, all?.map(release), "The provider lists none."));
}

/** @param {Difference} difference */
const isHold = ({ subject }) => subject === "hold";

/** @param {Difference} difference */
const isMove = ({ subject, key }) => subject === "label" && key === "purser.move";

/** @param {Release} release */
function release({ number, createdAt, outcome, images, differences, failure }) {
  const tag = OUTCOMES[outcome] && element("span", `release-tag ${outcome}`, OUTCOMES[outcome]);
  const own = differences?.filter((it) => !isHold(it) && !isMove(it));
  const changes = own?.map(difference) ?? Object.entries(images).map((pair) => pair.join(": "));
  const step = differences?.some(isMove) ? "A step in moving its data" : "Services were held back, or let start";
  const words = [
    differences?.length === 0 && element("small", {}, "Restarted, with no change"),
    own?.length !== differences?.length && element("small", {}, step),
    changes.length > 0 && element("pre", "changes", revealed(changes.join("\n"))),
    failure && sentences(failure, "lines late"),
  ];
  const time = createdAt && element("time", { className: "faint", dateTime: createdAt }, minute(createdAt));
  return item([element("b", {}, `Release ${number}`), tag], time, words);
}

/** @param {Difference} difference */
function difference({ sign, service, subject, key, before, after }) {
  const values = [before, after].filter(Boolean).join(" → ");
  return [SIGNS[sign], service, SUBJECTS[subject] ?? subject.replaceAll("_", " "), key, values]
    .filter(Boolean)
    .join(" ");
}

/**
 * @param {App} app
 * @param {Finding[] | undefined} findings
 */
export function domainsPanel(app, findings) {
  const items = app.services.flatMap(({ name, domain }) => {
    if (!domain) return [];
    const finding = findings?.find(({ topic, message }) => topic === "domain" && message.startsWith(`${domain} `));
    const service = app.services.length > 1 ? ["--service", name] : [];
    const remove = () => runJob(`Remove ${domain}`, ["domain", "clear", argumentFor(app), ...service]);
    const action = smallButton("Remove", `Remove ${domain}`, remove);
    return [item([element("b", {}, domain)], action, dnsRecord(domain, finding))];
  });
  const action = items.length < app.services.length && smallButton("Add", "Add a domain", () => addDomain(app));
  return panel("Domains", action, ...listed({ problem: null }, items, "None."));
}

/** @type {(domain: string, finding: Finding | undefined) => Child[]} */
function dnsRecord(domain, finding) {
  if (!finding) return [reading("Finding its DNS record")];
  const remedy = finding.remedy && sentences(`${finding.remedy}.`, "faint");
  const target = / CNAME (\S+)$/.exec(finding.message)?.[1];
  if (!target) return [element("p", {}, finding.message), remedy];
  const pairs = Object.entries({ Type: "CNAME", Name: domain, Value: target });
  const cells = pairs.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, revealed(value))]);
  return [element("p", "faint", "Make this record at your DNS host:"), element("dl", "dns-record", ...cells), remedy];
}

/** @param {App} app */
function addDomain(app) {
  const domain = textInput({ placeholder: "www.example.com", inputMode: "url" }, (text) =>
    /^[^\s/:-][^\s/:]*\.[^\s/:]+$/.test(text) ? "" : "Write only the name, such as www.example.com.",
  );
  const isPublic = (/** @type {string} */ name) => Number(app.ports.some(({ service }) => service === name));
  const free = app.services.filter((service) => !service.domain).map(({ name }) => name);
  const service = choice(free.toSorted((a, b) => isPublic(b) - isPublic(a)).map((name) => [name, name]));
  const hasSeveral = app.services.length > 1;
  const about = element("p", {}, "It must be a domain of your own. You then get the DNS record to make.");
  askBeforePlan("Add a domain", about, [field("Domain", domain), hasSeveral && field("Service", service)], () => {
    const command = ["domain", "set", argumentFor(app), domain.value.trim()];
    runJob(`Add a domain to ${nameOf(app)}`, hasSeveral ? [...command, "--service", service.value] : command);
  });
}

/**
 * @param {App} app
 * @param {AppView["list_secrets"]} part
 */
export function secretsPanel(app, part) {
  const items = part?.secrets?.map(({ name, services }) => {
    const replace = () => runJob(`Replace ${name}`, ["secret", "set", argumentFor(app), name, "--generate"]);
    const users = element("small", {}, services.length > 0 ? `Used by ${services.join(", ")}` : "No service uses it");
    // A random value would open neither the storage nor the repository.
    const action = !services.includes("the backups") && smallButton("Regenerate", `Regenerate ${name}`, replace);
    return item([element("code", {}, name), users], action);
  });
  const command = `purser secret show ${argumentFor(app)} NAME`;
  const hint = `Values never reach this page. In a terminal, \`${command}\` prints one.`;
  const note = Boolean(items?.length) && sentences(hint, "panel-note");
  return panel("Secrets", null, ...listed(part, items, "None.", Infinity), note);
}

/**
 * @param {App} app
 * @param {AppView["list_backups"]} part
 */
export function snapshotsPanel(app, part) {
  const { backup } = app;
  if (!backup?.repository) {
    const none = "This app has no backups. `x-purser.backup` in its Compose file turns them on.";
    const words = backup === undefined ? reading() : sentences(backup?.reason ?? none, "lines faint");
    return panel("Snapshots", null, element("div", "panel-body", words));
  }
  const items = part?.snapshots?.toReversed().map((taken) => snapshot(app, taken));
  const backUp = () => runJob(`Back up ${nameOf(app)}`, ["backup", "now", argumentFor(app)]);
  const action = isOpen(app) && smallButton("Back up now", "Back up now", backUp);
  const note = element("p", "panel-note", revealed(`In ${backup.repository}`));
  return panel("Snapshots", action, ...listed(part, items, "None yet."), note);
}

/** @type {(app: App, snapshot: Snapshot) => HTMLElement} */
function snapshot(app, { id, service, takenAt, kind, tag, bytes }) {
  const short = id.slice(0, 8);
  const occasion = kind === "cold" ? "while stopped" : tag && "on request";
  const facts = [service, bytes !== undefined && size(bytes), occasion].filter(Boolean);
  const about = element("small", {}, `${facts.join(" · ")} · `, element("code", {}, short));
  const restore = () => runJob(`Restore ${nameOf(app)}`, ["restore", argumentFor(app), "--from", id], { showsApp: true });
  const action = smallButton("Restore", `Restore the snapshot ${short}`, restore);
  return item([element("time", { dateTime: takenAt }, minute(takenAt)), about], action);
}

/**
 * In the units of `backup ls`.
 * @param {number} bytes
 */
function size(bytes) {
  const [amount, unit] = bytes < 1e6 ? [bytes / 1e3, "kB"] : bytes < 1e9 ? [bytes / 1e6, "MB"] : [bytes / 1e9, "GB"];
  return `${amount.toLocaleString("en", { maximumFractionDigits: 1 })} ${unit}`;
}

/** @type {(words: Child[], end: Child, below?: Child[]) => HTMLElement} */
function item(words, end, below = []) {
  const more = below.some(Boolean) && element("div", "item-more", ...below);
  return element("li", {}, element("div", {}, ...words), end, more);
}

/**
 * A panel's items, or why it has none.
 * @param {{problem: string | null} | undefined} part
 * @param {HTMLElement[] | undefined} items Absent until they have been read.
 * @param {string} none
 * @returns {Child[]}
 */
function listed(part, items, none, shown = NEWEST_SHOWN) {
  const problem = part?.problem && element("div", "panel-body", sentences(part.problem, "lines faint"));
  if (!items?.length) return [problem || element("div", "panel-body", items ? element("p", "faint", none) : reading())];
  const older = items.slice(shown);
  const summary = element("summary", {}, element("span", "name", count(older.length, "older one")), icon("chevron"));
  const folded = older.length > 0 && element("details", "row", summary, element("ul", "items", ...older));
  return [element("ul", "items", ...items.slice(0, shown)), folded, problem];
}
