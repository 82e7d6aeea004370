// What needs a person, at the top of the list.

/** @import { Listed } from "../wire.js" */
/** @import { App, Credit } from "./views.js" */
import { button, element } from "../dom.js";
import { revealed } from "../literal.js";
import { addressOf, keep, recall } from "../tab.js";
import { buyCredit, endOf, howToFund, isLow } from "./credit.js";
import { runJob } from "./job.js";
import { addressOfApp, argumentFor, callout, hasBackupTrouble, minute, nameOf, sentences } from "./pieces.js";
import { refreshViews } from "./poll.js";

/** The place for plans that an MCP client has left waiting. */
export const waitingPlans = element("div", "callouts");

/**
 * @typedef {object} Trouble
 * @property {"warn" | "bad"} tone
 * @property {string} heading
 * @property {string} text
 * @property {App} [app]
 * @property {"buy" | "resume" | "restart"} [remedy]
 * @property {string} [session]
 */

/**
 * The worst come first. The result holds nothing that changes from one reading to the next.
 * @param {{apps: App[], credit: Credit[], interrupted: string[], time: string, accountName?: string | null}} list
 * @param {Listed[]} sessions
 * @returns {Trouble[]}
 */
export function troubles({ apps, credit, interrupted, time, accountName }, sessions) {
  /** @type {Trouble[]} */
  const found = [];
  for (const line of credit.filter(isLow)) {
    const heading = `The ${line.symbol} credit runs out on ${endOf(line, time)}`;
    const text = "Its apps are then closed, and their data is destroyed.";
    if (accountName) found.push({ tone: "bad", heading, text: `${text} ${howToFund(accountName)}` });
    else found.push({ tone: "bad", heading, text, remedy: "buy" });
  }
  for (const { session_id: session, title } of sessions.filter((session) => session.has_pending_requests)) {
    found.push({ tone: "warn", heading: "A session waits for your answer", text: title, session });
  }
  if (interrupted.length > 0) {
    found.push({ tone: "warn", heading: "Work was interrupted", text: interrupted.join("\n"), remedy: "resume" });
  }
  found.push(...apps.flatMap((app) => troubleOf(app) ?? []));
  return found.toSorted((one, other) => Number(other.tone === "bad") - Number(one.tone === "bad"));
}

/**
 * @param {App} app
 * @returns {Trouble | undefined}
 */
export function troubleOf(app) {
  const name = nameOf(app);
  // A warning ends in its remedy, which the app's own screen has room for.
  const warning = app.warnings.map((text) => text.split(" What to do: ")[0]).join(" ");
  /** @type {(tone: "warn" | "bad", heading: string, text: string) => Trouble} */
  const trouble = (tone, heading, text) => ({ tone, heading, text, app: { ...app, costSoFar: null, checkedAt: null } });
  if (app.phase === "lost") {
    const when = app.endedAt ? ` on ${minute(app.endedAt)}` : "";
    const text = `Its lease ended${when}, and not through purser.`;
    return recall(`dismissed ${app.leaseUuid}`) ? undefined : trouble("bad", `${name} was closed`, text);
  }
  if (app.phase === "down") {
    const remedy = app.rescue === "restart" ? "restart" : undefined;
    return { ...trouble("bad", `${name} is down, and still billed`, warning || `It is ${app.status}.`), remedy };
  }
  if (app.phase === "unknown")
    return trouble("warn", `Whether ${name} runs is unknown`, `${app.unknownBecause ?? ""}.`);
  if (warning && app.closesAtNextFailure) return trouble("warn", `${name} is at risk`, warning);
  if (warning) return trouble("warn", `${name} has had trouble`, warning);
  if (app.hasTwin) return trouble("warn", `${name} has more than one lease`, "Each is billed while it is active.");
  if (!hasBackupTrouble(app)) return undefined;
  const heading = app.backup?.state === "late" ? `The backup of ${name} is late` : `The backup of ${name} failed`;
  return trouble("warn", heading, app.backup?.reason ?? "");
}

/**
 * @param {Trouble} trouble
 * @param {() => Credit[]} credit
 */
export function troubleCallout({ tone, heading, text, app, remedy, session }, credit) {
  const href = app ? addressOfApp(app) : session && addressOf(session);
  const ariaLabel = app ? `Look into ${nameOf(app)}` : null;
  const words = session ? element("p", "one-line", revealed(text)) : sentences(text);
  return callout(
    tone,
    [element("b", {}, heading), words],
    remedy === "buy" && button("Buy credit", "button small", () => buyCredit(credit())),
    remedy === "resume" && button("Finish it", "button small", () => runJob("Finish interrupted work", ["resume"])),
    remedy === "restart" && app && button("Restart", "button small", () => restart(app)),
    app?.phase === "lost" && button("Dismiss", "button small", () => dismiss(app)),
    href && element("a", { className: "button small", href, ariaLabel }, app ? "Look into it" : "Answer"),
  );
}

/** @param {App} app */
function dismiss({ leaseUuid }) {
  keep(`dismissed ${leaseUuid}`, "yes");
  refreshViews();
}

/** @param {App} app */
export function restart(app) {
  runJob(`Restart ${nameOf(app)}`, ["restart", argumentFor(app)]);
}
