// The plans that MCP clients without forms have left waiting. Each is answered on an ordinary job's card.

/** @import { Network, WaitingPlan, WaitingView } from "./views.js" */
import { button, element } from "../dom.js";
import { waitingPlans } from "./attention.js";
import { runJob } from "./job.js";
import { Slot, callout, minute, sentences } from "./pieces.js";
import { poll } from "./poll.js";

const slot = new Slot(waitingPlans);

/**
 * @param {Network | undefined} network The service's own.
 * @returns {() => void} Stops it.
 */
export function watchWaitingPlans(network) {
  /** @param {WaitingView} view */
  const show = (view) => {
    // One that is open is being asked about in a terminal, or in a session that the list shows already.
    const plans = view.plans.filter((plan) => !plan.isOpen);
    slot.show([plans, view.problem, network?.chainId], () => [
      ...plans.map((plan) => planCallout(plan, plan.chainId === network?.chainId)),
      view.problem && callout("warn", [element("b", {}, "A waiting plan cannot be read"), sentences(view.problem)]),
    ]);
    return false;
  };
  return poll("waiting", show);
}

/**
 * @param {WaitingPlan} plan
 * @param {boolean} isOfThisNetwork
 */
function planCallout({ id, title, client, folder, chainId, expiresAt }, isOfThisNetwork) {
  const words = [
    element("b", {}, `A model proposes: ${title}`),
    element("p", "lines", `It comes from ${client}, in ${folder}, and waits until ${minute(expiresAt)}.`),
  ];
  if (!isOfThisNetwork) {
    const command = element("code", {}, `purser approve ${id}`);
    return callout("warn", [...words, element("p", "lines", `It is for ${chainId}, so answer it with `, command, ".")]);
  }
  const review = button("Show the plan", "button small", () => runJob(title, ["approve", id]));
  review.ariaLabel = `Show the plan: ${title}`;
  return callout("warn", words, review);
}
