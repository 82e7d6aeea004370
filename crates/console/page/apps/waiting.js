// The plans that MCP clients without forms have left waiting. Each is answered on an ordinary job's card.

/** @import { View, WaitingPlan, WaitingView } from "./views.js" */
import { button, element } from "../dom.js";
import { waitingPlans } from "./attention.js";
import { runJob } from "./job.js";
import { Slot, callout, minute, sentences } from "./pieces.js";
import { poll } from "./poll.js";

const slot = new Slot(waitingPlans);

/**
 * @param {View} here Has the service's own network and account.
 * @returns {() => void} Stops it.
 */
export function watchWaitingPlans(here) {
  /** @param {WaitingView} view */
  const show = (view) => {
    // One that is open is being asked about in a terminal, or in a session that the list shows already.
    const plans = view.plans.filter((plan) => !plan.isOpen);
    slot.show([plans, view.problem, plans.map((plan) => otherPlaceOf(plan, here))], () => [
      ...plans.map((plan) => planCallout(plan, otherPlaceOf(plan, here))),
      view.problem && callout("warn", [element("b", {}, "A waiting plan cannot be read"), sentences(view.problem)]),
    ]);
    return false;
  };
  return poll("waiting", show);
}

/**
 * What a plan is for, if this service would refuse it for that.
 * @type {(plan: WaitingPlan, here: View) => string}
 */
function otherPlaceOf({ chainId, address, account }, here) {
  if (chainId !== here.network?.chainId) return chainId;
  if ((account ?? "") !== (here.accountName ?? "")) return account ? `the account ${account}` : "the wallet itself";
  return address && address !== here.account ? `another wallet, ${address}` : "";
}

/** @type {(plan: WaitingPlan, otherPlace: string) => HTMLElement} */
function planCallout({ id, title, client, folder, expiresAt }, otherPlace) {
  const words = [
    element("b", {}, `A model proposes: ${title}`),
    element("p", "lines", `It comes from ${client}, in ${folder}, and waits until ${minute(expiresAt)}.`),
  ];
  if (otherPlace) {
    return callout("warn", [...words, sentences(`It is for ${otherPlace}, so answer it with \`purser approve ${id}\`.`)]);
  }
  const review = button("Show the plan", "button small", () => runJob(title, ["approve", id]));
  review.ariaLabel = `Show the plan: ${title}`;
  return callout("warn", words, review);
}
