// An agent's own questions. Whatever they say, they are plain text in a plain frame, and never see the approval key.

/** @import { Answers, Question, QuestionRequest } from "../wire.js" */
/** @import { Card, Respond } from "./card.js" */
import { button, element } from "../dom.js";
import { keep, recall } from "../tab.js";
import { Controls, frame } from "./card.js";

/**
 * @param {QuestionRequest} request
 * @param {string} agent
 * @param {Respond} respond
 * @returns {Card}
 */
export function questionCard(request, agent, respond) {
  const slot = /** @type {const} */ (`answers ${request.request_id}`);
  /** @type {string[][]} */
  const drafts = JSON.parse(recall(slot) || "[]");
  const fields = request.questions.map((question, place) => new Field(question, place, drafts[place] ?? []));
  const controls = new Controls(respond);
  controls.add(
    element("span", "aside", "An answer here approves no plan."),
    button("Skip", "button", () => controls.send({ decision: "deny" })),
    element("button", "button primary", "Answer"),
  );

  const form = element("form", {}, ...fields.map((field) => field.element), ...controls.elements);
  form.oninput = () => keep(slot, JSON.stringify(fields.map((field) => field.labels())));
  form.onsubmit = (event) => {
    event.preventDefault();
    const missing = fields.find((field) => field.question.required && field.labels().length === 0);
    missing?.element.querySelector("input")?.focus();
    if (missing) return controls.complain("This question needs an answer.");
    const answers = Object.fromEntries(fields.flatMap((field) => field.entry()));
    return controls.send({ decision: "allow", answers });
  };

  const label = `Question from ${agent}`;
  const heading = [element("h2", "eyebrow", label), request.message && element("p", "lines", request.message)];
  return {
    element: frame("asked", label, ...heading, form),
    close(closing) {
      keep(slot, "");
      const isAnswered = closing.type === "input_request_responded";
      const answers = new Map(Object.entries((isAnswered && closing.answers) || {}));
      const rows = request.questions.flatMap(({ question }) => [
        element("dt", "lines", question),
        element("dd", "lines", [answers.get(question) ?? (isAnswered ? "Skipped" : "Not answered")].flat().join(", ")),
      ]);
      return frame("asked closed", label, ...heading, element("dl", "answers", ...rows));
    },
  };
}

class Field {
  #options;
  #own;

  /**
   * @param {Question} question
   * @param {number} place
   * @param {string[]} draft
   */
  constructor(question, place, draft) {
    this.question = question;
    const type = question.multi_select ? "checkbox" : "radio";
    const hint = question.options.length > 0 ? "Another answer" : "Your answer";
    const written = draft.find((text) => !question.options.some(({ label }) => label === text)) ?? "";
    this.#own = element("input", { placeholder: hint, ariaLabel: hint, autocomplete: "off", value: written });
    this.#options = question.options.map(({ label }) =>
      element("input", { type, name: `question-${place}`, value: label, checked: draft.includes(label) }),
    );
    const options = question.options.map(({ label, description }, at) => {
      const words = element("span", {}, label, description && element("small", {}, description));
      return element("label", "option", this.#options[at], words);
    });
    const about = [question.header, !question.required && "Optional"].filter(Boolean).join(" · ");
    const legend = element("legend", "lines", question.question, about && element("small", {}, about));
    this.element = element("fieldset", "question", legend, ...options, this.#own);
    if (!question.multi_select) this.element.oninput = (event) => this.#keepOnly(event.target);
  }

  labels() {
    const chosen = this.#options.filter((option) => option.checked).map((option) => option.value);
    return this.#own.value.trim() ? [...chosen, this.#own.value.trim()] : chosen;
  }

  /** @returns {[string, Answers[string]][]} None, if it has no answer. */
  entry() {
    const labels = this.labels();
    return labels[0] === undefined ? [] : [[this.question.question, this.question.multi_select ? labels : labels[0]]];
  }

  /** @param {EventTarget | null} touched */
  #keepOnly(touched) {
    if (touched !== this.#own) this.#own.value = "";
    else for (const option of this.#options) option.checked = false;
  }
}
