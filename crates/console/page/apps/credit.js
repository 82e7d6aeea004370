// The credit, the day that it lasts to, and a chart of that runway.

/** @import { Credit } from "./views.js" */
import { element } from "../dom.js";
import { askBeforePlan, choice, field, textInput } from "./form.js";
import { runJob } from "./job.js";
import { day, minute, panel, sentences, smallButton } from "./pieces.js";

const DAY_SECONDS = 86_400;
const LOW_SECONDS = 7 * DAY_SECONDS;
/** The spans that the chart can have, in days. The shortest is four weeks, so that a short runway looks short. */
const SPANS = [28, 60, 120, 183, 365, 730, 1461, 2922, 7305];

/** @param {Credit} line */
export const isLow = ({ runwaySeconds }) => runwaySeconds !== null && runwaySeconds < LOW_SECONDS;

/**
 * When it runs out, which is given to the minute once that is near.
 * @param {Credit} line
 * @param {string} now
 */
export function endOf(line, now) {
  const seconds = line.runwaySeconds ?? Infinity;
  if (seconds > 36_500 * DAY_SECONDS) return "";
  return (isLow(line) ? minute : day)(Date.parse(now) + seconds * 1000);
}

/**
 * @param {Credit[]} lines
 * @param {string} now
 * @param {string | null | undefined} account Its name. An account holds no tokens, so it cannot buy credit itself.
 */
export function creditPanel(lines, now, account) {
  const drawn = lines.filter(({ runwaySeconds }) => runwaySeconds !== null);
  const idle = lines.filter((line) => !drawn.includes(line)).map(({ left }) => left);
  const figures =
    drawn.length > 0
      ? drawn.map((line) => runway(line, now))
      : [element("p", "credit-left", idle.join(" + ") || "None"), element("p", "faint", "No app is using credit.")];
  const unused = drawn.length > 0 && idle.length > 0 && `${idle.join(" + ")} is not in use.`;
  const body = element("div", "panel-body", ...figures, unused && element("p", "faint", unused));
  if (account) return panel("Credit", null, body, sentences(howToFund(account), "panel-note"));
  const buy = smallButton("Buy credit", "Buy credit", () => buyCredit(lines));
  return panel("Credit", buy, body);
}

/** @param {string} account */
export const howToFund = (account) =>
  `The wallet's owner adds credit with \`purser account fund ${account} --credit AMOUNT\`.`;

/** @param {Credit[]} lines */
export function buyCredit(lines) {
  const soonestFirst = lines.toSorted((a, b) => (a.runwaySeconds ?? Infinity) - (b.runwaySeconds ?? Infinity) || 0);
  const symbols = new Set([...soonestFirst.map(({ symbol }) => symbol), "PWR"]);
  const token = choice([...symbols].map((symbol) => [symbol, symbol]));
  const amount = textInput({ inputMode: "decimal", placeholder: "10" }, (text) =>
    /^\d+(\.\d+)?$/.test(text) ? "" : "Write a number, with a point for decimals.",
  );
  const about = element("p", {}, "Credit is bought with the wallet's tokens, and cannot be refunded.");
  askBeforePlan("Buy credit", about, [field("Amount", amount), field("Token", token)], () =>
    runJob("Buy credit", ["credit", "fund", `${amount.value.trim()}${token.value}`]),
  );
}

/**
 * @param {Credit} line
 * @param {string} now
 */
function runway(line, now) {
  const end = endOf(line, now);
  const words = element(
    "div",
    {},
    element("p", "credit-left", shortened(line.left)),
    element("p", {}, end ? "Lasts until " : "Lasts ", element("b", {}, end || (line.runway ?? ""))),
    element("p", "faint", `${end ? `${line.runway}, at` : "At"} ${line.monthly} a month`),
  );
  return element("div", isLow(line) ? "runway low" : "runway", words, chart(line, now));
}

/**
 * Two decimals of an amount of one token or more. It changes by the second, and is cut rather than rounded up.
 * @param {string} amount
 */
export function shortened(amount) {
  return amount.replace(/^([1-9]\d*\.\d\d)\d+/, "$1");
}

/**
 * @param {Credit} line
 * @param {string} now
 */
function chart(line, now) {
  const days = (line.runwaySeconds ?? 0) / DAY_SECONDS;
  const span = SPANS.find((span) => span >= days) ?? Math.max(...SPANS);
  const [x, y] = days <= span ? [(100 * days) / span, 100] : [100, (100 * span) / days];
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  const paths = {
    grid: "M25 0V100M50 0V100M75 0V100M100 0V100",
    area: `M0 0L${x} ${y}V100H0Z`,
    line: `M0 0L${x} ${y}`,
  };
  for (const [name, outline] of Object.entries(paths)) {
    const path = svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
    path.setAttribute("class", `chart-${name}`);
    path.setAttribute("d", outline);
  }
  const end = days <= span && element("span", "chart-end");
  if (end) end.style.left = `${x}%`;
  /** @type {Intl.DateTimeFormatOptions} */
  const format = span > 120 ? { month: "short", year: "numeric" } : { day: "numeric", month: "short" };
  const dateAt = (/** @type {number} */ share) =>
    new Date(Date.parse(now) + share * span * DAY_SECONDS * 1000).toLocaleDateString("en-GB", format);
  const axis = element("div", "chart-axis", ...["Today", dateAt(0.5), dateAt(1)].map((it) => element("span", {}, it)));
  const ariaLabel = `Credit falls from ${shortened(line.left)} today to nothing in ${line.runway}`;
  return element("div", { className: "chart", role: "img", ariaLabel }, element("div", "plot", svg, end), axis);
}
