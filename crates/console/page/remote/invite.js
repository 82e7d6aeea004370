// Making a pairing link. Only a page on the machine itself can, and only with the approval key.

import * as api from "../api.js";
import { element, setText } from "../dom.js";
import { keep, keyIn, recall } from "../tab.js";
import { SCOPES } from "./sheet.js";

const SVG = "http://www.w3.org/2000/svg";
/** The light border that a reader needs, in modules. */
const MARGIN = 4;

export function inviteForm() {
  const options = Object.entries(SCOPES).map(([value, words]) => element("option", { value }, words));
  const scope = element("select", { ariaLabel: "What the new device can do" }, ...options);
  scope.value = "drive";
  const key = element("input", { type: "password", autocomplete: "off", placeholder: "The key, or the link" });
  const keyField = element("label", { hidden: recall("key") !== "" }, "Approval key", key);
  const problem = element("p", { className: "problem", role: "alert" });
  const result = element("div", "invitation");
  const controls = element("div", "invite-row", scope, element("button", "button primary", "Make a link"));
  const form = element("form", "invite", element("h3", {}, "Pair a device"), keyField, controls, problem, result);
  let expiry = 0;

  form.onsubmit = async (event) => {
    event.preventDefault();
    const pasted = key.value.trim();
    if (pasted) keep("key", keyIn(pasted) ?? pasted);
    key.value = "";
    setText(problem, "");
    try {
      const body = { scope: scope.value, approval_key: recall("key") };
      const { pair_link, qr_code, seconds } = await (await api.send("POST", "/devices/links", { body })).json();
      const link = element("input", { value: pair_link, readOnly: true, ariaLabel: "Pairing link" });
      link.onfocus = () => link.select();
      const use = qr_code ? "Scan it, or give the link to purser connect." : "Give it to purser connect.";
      const note = element("small", {}, `${use} It works once, for ${Math.ceil(seconds / 60)} min.`);
      result.replaceChildren(qr_code ? drawCode(qr_code) : "", link, note);
      keyField.hidden = true;
      clearTimeout(expiry);
      expiry = setTimeout(() => result.replaceChildren(), seconds * 1000);
    } catch (error) {
      if (error instanceof api.Refusal && error.status === 403) keyField.hidden = false;
      setText(problem, api.explain(error));
    }
  };
  return form;
}

/** @param {string[]} rows */
function drawCode(rows) {
  const size = rows.length + 2 * MARGIN;
  const squares = rows.flatMap((row, y) => [...row].map((module, x) => (module === "1" ? `M${x} ${y}h1v1h-1z` : "")));
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `${-MARGIN} ${-MARGIN} ${size} ${size}`);
  [svg.role, svg.ariaLabel] = ["img", "The link as a QR code"];
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", squares.join(""));
  return svg;
}
