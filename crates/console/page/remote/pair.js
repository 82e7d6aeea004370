// The dialog that pairs this browser with a machine. A link that anyone could have sent pairs nothing unasked.

/** @import { Fleet } from "./remote.js" */
import { element } from "../dom.js";
import { addressOfMachine } from "./choice.js";
import { parseLink } from "./link.js";
import { closeButton, openSheet } from "./sheet.js";

/**
 * @param {Fleet} fleet
 * @param {string} given The link that the page was opened with, or nothing.
 */
export function askToPair(fleet, given) {
  document.querySelector("dialog.pairing")?.remove();
  const link = element("input", { value: given, required: true, autocomplete: "off", spellcheck: false });
  const linkField = element("label", {}, "Pairing link", link);
  const name = element("input", { value: guessName(), required: true, maxLength: 64, autocomplete: "off" });
  const problem = element("p", { className: "problem", role: "alert" });
  const submit = element("button", "button primary", "Pair");
  const lead = element("p", {}, "Scan the code that ", element("code", {}, "purser serve --relay"));
  lead.append(" shows, or paste its link here.");
  try {
    if (given) {
      const relay = element("b", {}, new URL(parseLink(given).relay).host);
      lead.replaceChildren("This link leads to a machine on the relay ", relay, ". Pair only if you made it yourself.");
      linkField.hidden = true;
    }
  } catch (error) {
    complain(error);
  }

  const isNeeded = fleet.machines().length === 0;
  const actions = element("div", "actions", !isNeeded && closeButton(), submit);
  const form = element("form", {}, linkField, element("label", {}, "Name of this device", name), problem, actions);
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (submit.ariaBusy || !fleet.pair) return;
    [submit.ariaBusy, submit.textContent, problem.textContent] = ["true", "Pairing…", ""];
    try {
      location.replace(addressOfMachine(await fleet.pair(parseLink(link.value), name.value.trim())));
    } catch (error) {
      complain(error);
      [submit.ariaBusy, submit.textContent, linkField.hidden] = [null, "Pair", false];
    }
  };
  const dialog = openSheet("Pair with a machine", lead, form);
  dialog.classList.add("pairing");
  if (isNeeded) dialog.setAttribute("closedby", "none");

  /** @param {unknown} error */
  function complain(error) {
    problem.textContent = error instanceof Error ? error.message : String(error);
  }
}

/** @param {unknown} error */
export function sayUnusable(error) {
  const cause = error instanceof Error ? error.message : String(error);
  const lead = element("p", {}, `It cannot keep its keys: ${cause}.`);
  openSheet("This page cannot pair", lead).setAttribute("closedby", "none");
}

function guessName() {
  const system = /iPhone|iPad|Android|Mac|Windows|Linux/g;
  return navigator.userAgent.match(system)?.find((name) => name !== "Linux") ?? "Browser";
}
