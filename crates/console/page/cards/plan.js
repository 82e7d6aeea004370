// The service asks a person to approve something that spends or changes an app. Only this card sends the approval key.

/** @import { Approval, Closing, QuestionRequest } from "../wire.js" */
/** @import { Card, Respond } from "./card.js" */
import { Refusal, explain } from "../api.js";
import { button, disclosure, element, icon } from "../dom.js";
import { literal, revealed } from "../literal.js";
import { keep, keyIn, recall } from "../tab.js";
import { Controls, frame } from "./card.js";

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
  const decision = decide(approval, question, respond);
  const body = element("div", "plan-body", ...describe(approval));
  const card = frame("plan", `Approval: ${approval.title}`, band, body, decision);
  return {
    element: card,
    close(closing) {
      state.textContent = verdict(approval, question, closing);
      decision.remove();
      card.classList.add("closed");
      const summary = [element("span", "name", revealed(approval.title))];
      body.replaceWith(disclosure("", summary, () => element("div", "plan-body", ...describe(approval).slice(1))));
      return card;
    },
  };
}

/** @param {Approval} approval */
function describe({ type, title, summary, text, costs, fee_ceiling, credit, warnings, risks }) {
  const figures = [...costs];
  // Any other summary names the fee and the credit itself.
  const isPlan = type === "plan";
  if (isPlan && fee_ceiling) figures.push({ label: "Fees, at most", value: fee_ceiling });
  if (isPlan && credit) figures.push({ label: "Credit to buy, not refundable", value: credit });
  const cells = figures.map(({ label, value }) =>
    element("div", {}, element("dt", {}, revealed(label)), element("dd", {}, revealed(value))),
  );
  return [
    element("h2", {}, revealed(title)),
    element("div", isPlan ? "plan-summary columns" : "plan-summary", ...summary.split("\n").map(summaryLine)),
    cells.length > 0 && element("dl", "figures", ...cells),
    ...risks.map(({ name, message }) => caution("risk", `Risk: ${name}`, message)),
    ...warnings.map((message) => caution("warning", "Warning", message)),
    text && disclosure("", [element("span", "name", "The whole plan")], () => literal(text)),
  ];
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
  const words = element("p", "lines", element("strong", {}, revealed(heading)), revealed(message));
  return element("div", `caution ${kind}`, icon("alert"), words);
}

/**
 * @param {Approval} approval
 * @param {string} question
 * @param {Respond} respond
 */
function decide({ choices, risks }, question, respond) {
  const controls = new Controls(respond);
  const keyInput = element("input", { type: "password", autocomplete: "off", placeholder: "The key, or the link" });
  const keyHint = element("small", {}, "Paste the link that ", element("code", {}, "purser serve"), " printed.");
  const keyField = element("label", { hidden: recall("key") !== "" }, "Approval key", keyInput, keyHint);
  const consent = element("input", { type: "checkbox" });
  const consentText = risks.length === 1 ? "I accept this risk" : `I accept these ${risks.length} risks`;

  /** @param {string} label */
  function choose(label) {
    if (label === APPROVE && risks.length > 0 && !consent.checked) {
      consent.focus();
      return controls.complain("To approve, first accept what is at risk.");
    }
    const pasted = keyInput.value.trim();
    if (pasted) keep("key", keyIn(pasted) ?? pasted);
    const approval_key = recall("key");
    if (!approval_key) return controls.complain(askForKey("This tab has no approval key."));
    return controls.send({ answers: { [question]: label }, approval_key }, (error) => {
      if (!(error instanceof Refusal && error.status === 403)) return explain(error);
      keep("key", "");
      return askForKey("The service refused this key. It may have made a new one when it last started.");
    });
  }

  /** @param {string} reason */
  function askForKey(reason) {
    keyInput.value = "";
    keyField.hidden = false;
    keyInput.focus();
    return reason;
  }

  controls.add(button("Decline", "button", () => controls.send({ decision: "deny" })));
  for (const { label, title, destructive } of choices.toSorted((a, b) => rank(a.label) - rank(b.label))) {
    const look = destructive ? "button danger" : label === APPROVE ? "button primary" : "button";
    controls.add(button(revealed(title), look, () => choose(label)));
  }
  const meanings = choices
    .filter(({ description }) => description)
    .map(({ title, description }) => element("p", {}, element("b", {}, `${revealed(title)}: `), revealed(description)));
  const consentField = risks.length > 0 && element("label", "consent", consent, consentText);
  return element("div", "decision", ...meanings, keyField, consentField, controls.element);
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
