// The few questions that come before a job. Answering them approves nothing.

/** @import { Child } from "../dom.js" */
import { button, element } from "../dom.js";

/**
 * @param {string} title
 * @param {Child} about
 * @param {Child[]} fields
 * @param {() => void} submit
 */
export function askBeforePlan(title, about, fields, submit) {
  const dialog = element("dialog", { className: "form-dialog", ariaLabel: title });
  const close = () => dialog.close();
  const buttons = [button("Cancel", "button", close), element("button", "button primary", "Show the plan")];
  const form = element("form", {}, element("h2", {}, title), about, ...fields, element("div", "actions", ...buttons));
  form.onsubmit = (event) => {
    event.preventDefault();
    close();
    submit();
  };
  addEventListener("hashchange", close);
  dialog.onclose = () => {
    removeEventListener("hashchange", close);
    dialog.remove();
  };
  dialog.append(form);
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} hint
 */
export function field(label, control, hint = "") {
  return element("label", {}, label, control, hint && element("small", {}, hint));
}

/**
 * A required field. Spaces around what was typed or pasted do not count.
 * @param {Partial<HTMLInputElement>} properties
 * @param {(text: string) => string} fault What is wrong with a text, or nothing.
 */
export function textInput(properties, fault) {
  const input = element("input", { required: true, autocomplete: "off", autocapitalize: "none", ...properties });
  input.spellcheck = false;
  input.oninput = () => input.setCustomValidity(fault(input.value.trim()));
  input.setCustomValidity(fault(input.value));
  return input;
}

/** @param {[value: string, label: string][]} choices */
export function choice(choices) {
  return element("select", {}, ...choices.map(([value, label]) => element("option", { value }, label)));
}
