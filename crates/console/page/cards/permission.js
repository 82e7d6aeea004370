// An agent asks to use a tool.

/** @import { PermissionRequest } from "../wire.js" */
/** @import { Card, Respond } from "./card.js" */
import { proposedChanges } from "../diffs/proposed.js";
import { diffView } from "../diffs/view.js";
import { button, disclosure, element, icon } from "../dom.js";
import { gist, revealed, toolInput } from "../literal.js";
import { Controls, frame } from "./card.js";

/**
 * @param {PermissionRequest} request
 * @param {string} agent
 * @param {string} folder
 * @param {Respond} respond
 * @returns {Card}
 */
export function permissionCard(request, agent, folder, respond) {
  const controls = new Controls(respond);
  controls.add(
    button("Deny", "button", () => controls.send({ decision: "deny" })),
    button("Allow once", "button primary", () => controls.send({ decision: "allow" })),
  );
  const [label, tool] = [`${agent} asks to use a tool`, revealed(request.tool_name)];
  const place = folder && element("small", {}, `Working folder: ${revealed(folder)}`);
  const heading = [element("h2", "eyebrow", label), element("p", "tool-name", tool, place)];
  return {
    element: frame("asked", label, ...heading, ...describe(request, folder), ...controls.elements),
    close(closing) {
      const decision = closing.type === "input_request_responded" ? closing.decision : "expired";
      const verdict = { allow: "Allowed", deny: "Denied", expired: "Not answered" }[decision];
      const summary = [element("span", "name", verdict), element("span", "gist", gist(request.tool_input) || tool)];
      return disclosure("", [icon("key"), ...summary], () => toolInput(request.tool_input));
    },
  };
}

/** @type {(request: PermissionRequest, folder: string) => HTMLElement[]} */
function describe({ tool_name, tool_input }, folder) {
  const proposed = proposedChanges(tool_name, tool_input);
  if (!proposed) return [toolInput(tool_input)];
  return [
    ...proposed.changes.map((change) => diffView(change, folder, true)),
    toolInput(proposed.rest),
    disclosure("", [element("span", "name", "The tool's whole input")], () => toolInput(tool_input)),
  ];
}
