// What the dialogs of remote access share.

/** @import { Scope } from "./remote.js" */
import { button, element } from "../dom.js";

/** @type {Record<Scope, string>} */
export const SCOPES = {
  watch: "Can only watch",
  drive: "Can prompt and answer agents",
  approve: "Can prompt agents and approve plans",
};

/**
 * Opens a dialog, which leaves the page when it closes.
 * @param {string} title
 * @param {import("../dom.js").Child[]} children
 */
export function openSheet(title, ...children) {
  const heading = element("h2", { tabIndex: -1, autofocus: true }, title);
  const dialog = element("dialog", { className: "sheet", ariaLabel: title }, heading, ...children);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function closeButton() {
  const close = button("Close", "button", () => close.closest("dialog")?.close());
  return close;
}

/** @param {boolean} isOnline */
export function dot(isOnline) {
  return element("span", isOnline ? "dot is-online" : "dot");
}

/**
 * A button that acts on its second press, for what cannot be undone.
 * @param {string} label
 * @param {string} name What it acts on.
 * @param {() => void} act
 */
export function twoStepButton(label, name, act) {
  const made = element("button", { type: "button", className: "button", ariaLabel: `${label} ${name}` }, label);
  made.onclick = ({ detail }) => {
    if (made.classList.contains("danger")) return void (detail > 1 || act());
    made.classList.add("danger");
    [made.textContent, made.ariaLabel] = [`${label} for good`, `${label} ${name} for good`];
  };
  return made;
}
