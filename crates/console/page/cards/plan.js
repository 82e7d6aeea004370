// The service asks a person to approve something that spends or changes an app. Only this card sends the approval key.

/** @import { Approval, Closing, QuestionRequest } from "../wire.js" */
/** @import { Card, Respond } from "./card.js" */
import { Refusal, explain } from "../api.js";
import { button, disclosure, element, icon } from "../dom.js";
import { count, literal, revealed, withCode } from "../literal.js";
import { keep, keyIn, recall } from "../tab.js";
import { Controls, frame } from "./card.js";
import { proofOfApproval, usesKey } from "./proof.js";

const APPROVE = "approve";
const DECLINE = "decline";

/**
 * @param {QuestionRequest} request
 * @param {Approval} approval
 * @param {Respond} respond
 * @returns {Card}
 */
export function planCard(request, approval, respond) {
  const question = request.questions[0]?.question ?? "";
  const state = element("span", "state", approval.type === "plan" ? "Plan to approve" : "Your decision is needed");
  const network = element("span", approval.real_money ? "network real" : "network", revealed(approval.network));
  if (approval.real_money) network.append(" · real money");
  const band = element("header", "band", icon("seal"), state, network);
  const decision = decide(request, approval, respond);
  const body = element("div", "plan-body", ...describe(approval));
  const card = frame("plan", `Approval: ${approval.title}`, band, body, ...decision);
  return {
    element: card,
    close(closing) {
      state.textContent = verdict(approval, question, closing);
      for (const part of decision) part.remove();
      card.classList.add("closed");
      const summary = [element("span", "name", revealed(approval.title))];
      body.replaceWith(disclosure("", summary, () => element("div", "plan-body", ...describe(approval).slice(1))));
      return card;
    },
  };
}

/** @param {Approval} approval */
function describe({ type, title, summary, text, parts = [], costs, fee_ceiling, credit, warnings, risks }) {
  const figures = [...costs];
  // Any other summary names the fee and the credit itself.
  const isPlan = type === "plan";
  if (isPlan && fee_ceiling) figures.push({ label: "Fees, at most", value: fee_ceiling });
  if (isPlan && credit) figures.push({ label: "Credit to buy, not refundable", value: credit });
  const cells = figures.map(({ label, value }) =>
    element("div", {}, element("dt", {}, revealed(label)), element("dd", {}, revealed(value))),
  );
  const money = cells.length > 0 && element("dl", "figures", ...cells);
  const lines = element("div", "plan-summary", ...summary.split("\n").map(isPlan ? planLine : summaryLine));
  return [
    element("h2", {}, revealed(title)),
    // The buttons are in sight however many changes a plan has, so its price comes first.
    ...(isPlan ? [money, lines] : [lines, money]),
    parts.length > 0 && sizes(parts),
    text && disclosure("", [element("span", "name", "The whole plan")], () => literal(text)),
    ...warnings.map((message) => caution("warning", "Warning", message)),
    ...risks.map(({ name, message }) => caution("risk", `Risk: ${name}`, message)),
  ];
}

/** @param {NonNullable<Approval["parts"]>} parts */
function sizes(parts) {
  /** @type {(tag: "th" | "td", texts: string[]) => HTMLElement} */
  const row = (tag, texts) => element("tr", {}, ...texts.map((text) => element(tag, {}, revealed(text))));
  const rows = parts.map(({ name, size, replicas }) => row("td", [name, size, String(replicas)]));
  const head = element("thead", {}, row("th", ["Service", "Size", "Replicas"]));
  return element("table", "parts", head, element("tbody", {}, ...rows));
}

/**
 * A change begins with its sign, and is shown in its columns, to the letter. The other lines are sentences.
 * @param {string} line
 */
function planLine(line) {
  const text = line.trimStart();
  return /^[+~-] /.test(text) ? element("p", "change", revealed(text)) : element("p", "remark", ...withCode(text));
}

/**
 * Keeps its indentation when it wraps.
 * @param {string} line
 */
function summaryLine(line) {
  const shown = element("p", {}, revealed(line.trimStart()));
  shown.style.paddingInlineStart = `${Math.min(line.length - line.trimStart().length, 8)}ch`;
  return shown;
}

/** @type {(kind: string, heading: string, message: string) => HTMLElement} */
function caution(kind, heading, message) {
  const words = element("p", "lines", element("strong", {}, revealed(heading)), ...withCode(message));
  return element("div", `caution ${kind}`, icon("alert"), words);
}

/**
 * What a person fills in, which follows the risks so that those are passed on the way, and then the buttons.
 * @param {QuestionRequest} request
 * @param {Approval} approval
 * @param {Respond} respond
 */
function decide(request, { choices, risks, warnings }, respond) {
  const question = request.questions[0]?.question ?? "";
  const [cautions, noun] = risks.length > 0 ? [risks.length, "risk"] : [warnings.length, "warning"];
  const controls = new Controls(
    async (reply) => respond(reply.answers ? { ...reply, ...(await proofOfApproval(request)) } : reply),
    cautions > 0 ? `More below, with ${count(cautions, noun)}` : undefined,
  );
  const keyInput = element("input", { type: "password", autocomplete: "off", placeholder: "The key, or the link" });
  const keyHint = element("small", {}, "Paste the link that ", element("code", {}, "purser serve"), " printed.");
  const lacksKey = () => usesKey() && recall("key") === "";
  const keyField = element("label", { hidden: !lacksKey() }, "Approval key", keyInput, keyHint);
  const consent = element("input", { type: "checkbox" });
  const consentText = risks.length === 1 ? "I accept this risk" : `I accept these ${risks.length} risks`;
  const lacksConsent = () => risks.length > 0 && !consent.checked;
  /** The choice that Enter in the key's field stands for: the last one pressed, or else approving. */
  let intended = choices.find(({ label }) => label === APPROVE)?.label;

  function keepPastedKey() {
    const pasted = keyInput.value.trim();
    if (pasted) keep("key", keyIn(pasted) ?? pasted);
  }

  /** @param {string} label */
  function choose(label) {
    intended = label;
    keepPastedKey();
    if (label === APPROVE && lacksConsent()) {
      reach(consent);
      return controls.complain("To approve, first accept what is at risk.");
    }
    if (lacksKey()) return controls.complain(askForKey("This tab has no approval key."));
    return controls.send({ answers: { [question]: label } }, (error) => {
      // Through `purser connect`, the machine can refuse for reasons that have nothing to do with the key.
      const isAboutKey = error instanceof Refusal && error.status === 403 && error.message.includes("`approval_key`");
      if (!isAboutKey) return explain(error);
      keep("key", "");
      return askForKey("The service refused this key. It may have made a new one when it last started.");
    });
  }

  /** @param {string} reason */
  function askForKey(reason) {
    keyInput.value = "";
    keyField.hidden = false;
    reach(keyInput);
    return reason;
  }

  const buttons = choices
    .toSorted((a, b) => rank(a.label) - rank(b.label))
    .map(({ label, title, destructive }) => {
      const look = destructive ? "button danger" : label === APPROVE ? "button primary" : "button";
      return Object.assign(
        button(revealed(title), look, () => choose(label)),
        { value: label },
      );
    });
  const decline = button("Decline", "button", () => controls.send({ decision: "deny" }));
  controls.add(decline, ...buttons);

  // Unlike `disabled`, this leaves the button able to say why it does nothing yet.
  const showConsent = () => {
    const approve = buttons.find(({ value }) => value === APPROVE);
    if (approve) approve.ariaDisabled = lacksConsent() ? "true" : null;
    controls.complain("");
  };
  consent.onchange = showConsent;
  showConsent();
  keyInput.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    if (event.repeat) return;
    if (intended) return void choose(intended);
    keepPastedKey();
    if (!lacksKey()) keyField.closest("section")?.focus({ preventScroll: true });
    keyField.hidden = !lacksKey();
  };

  const meanings = choices
    .filter(({ description }) => description)
    .map(({ title, description }) => element("p", {}, element("b", {}, `${revealed(title)}: `), revealed(description)));
  const consentField = risks.length > 0 && element("label", "consent", consent, consentText);
  return [element("div", "decision", consentField, ...meanings, keyField), ...controls.elements];
}

/**
 * A browser thinks that a field is in sight even while the buttons cover it.
 * @param {HTMLElement} field
 */
function reach(field) {
  field.focus({ preventScroll: true });
  field.scrollIntoView({ block: "center" });
}

/** @param {string} label */
function rank(label) {
  return label === APPROVE ? 1 : 0;
}

/** @type {(approval: Approval, question: string, closing: Closing) => string} */
function verdict({ choices }, question, closing) {
  if (closing.type === "input_request_expired") return "Not answered";
  const [label = APPROVE] = [closing.answers?.[question] ?? []].flat();
  if (closing.decision === "deny" || label === DECLINE) return "Declined";
  if (label === APPROVE) return "Approved";
  return `Chosen: ${revealed(choices.find((choice) => choice.label === label)?.title ?? label)}`;
}
