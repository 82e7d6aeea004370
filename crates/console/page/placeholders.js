// What stands where a conversation would be.

/** @import { Capability } from "./wire.js" */
import { element } from "./dom.js";

const COMMANDS = [
  { prompt: "up compose.yaml", meaning: "Deploy a Compose file" },
  { prompt: "ls", meaning: "List your apps" },
  { prompt: "help", meaning: "See every command" },
];

/**
 * @param {Capability[]} agents
 * @param {(agent: string, prompt: string) => void} suggest
 */
export function welcome(agents, suggest) {
  if (agents.length === 0) {
    return notice("No agent is installed", "Install claude, codex or gemini and log in. It then appears here.");
  }
  const page = notice(
    "What shall we work on?",
    "Choose an agent for each turn. Whatever spends money or changes an app waits here for your approval.",
  );
  if (!agents.some(({ kind }) => kind === "manifest")) return page;
  const suggestions = COMMANDS.map(({ prompt, meaning }) => {
    const properties = { type: /** @type {const} */ ("button"), onclick: () => suggest("manifest", prompt) };
    return element("button", properties, element("code", {}, prompt), element("span", {}, meaning));
  });
  const [apps, template] = [
    element("a", { href: "#apps" }, "look at what runs"),
    element("a", { href: "#apps=new" }, "start from a template"),
  ];
  page.append(element("div", "suggestions", ...suggestions), element("p", {}, "Or ", apps, ", or ", template, "."));
  return page;
}

export function missing() {
  const page = notice("There is no such session", "It was deleted, or it belongs to another service.");
  page.append(element("a", { href: "#", className: "button" }, "Begin a new one"));
  return page;
}

export function loading() {
  return element("div", "placeholder", element("p", "working", element("span", "spinner"), "Loading"));
}

/** @type {(heading: string, text: string) => HTMLElement} */
function notice(heading, text) {
  const mark = element("img", { src: "console/icon.svg", alt: "", width: 44, height: 44 });
  return element("div", "placeholder", mark, element("h2", {}, heading), element("p", {}, text));
}
