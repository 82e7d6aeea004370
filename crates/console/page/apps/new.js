// A new app: from this folder's project, a template or an image.

/** @import { NewView, Project, Template } from "./views.js" */
import { button, element } from "../dom.js";
import { revealed } from "../literal.js";
import { askBeforePlan, choice, field, textInput } from "./form.js";
import { runJob } from "./job.js";
import { Slot, sentences } from "./pieces.js";

const NAME = /^[a-z0-9]([a-z0-9-]{0,57}[a-z0-9])?$/;

export class NewScreen {
  path = "new";
  title = "New app";
  #project = new Slot(element("section", { className: "start", ariaLabel: "This folder" }));
  #templates = new Slot(element("div", "templates"));
  element = element(
    "div",
    "screen",
    element("p", "faint", "You see the plan and its price before anything is paid."),
    element(
      "div",
      "starts",
      this.#project.element,
      element(
        "section",
        { className: "start", ariaLabel: "An image" },
        element("h2", {}, "An image"),
        element("p", "faint", "Any public container image that serves on one port."),
        button("Choose an image", "button", () => this.#askAboutImage()),
      ),
    ),
    element(
      "section",
      { ariaLabel: "Templates" },
      element("h2", "screen-heading", "Templates"),
      this.#templates.element,
    ),
  );
  /** @type {NewView} */
  #view = { problem: null };

  /** @param {NewView} view */
  show(view) {
    const { folder = "", project = null, templates, namesInUse = [] } = (this.#view = view);
    this.element.hidden = !templates;
    const isRunning = namesInUse.includes(project?.name ?? "");
    this.#project.show([folder, project, isRunning], () => projectStart(folder, project, isRunning));
    this.#templates.show(templates, () => (templates ?? []).map((template) => this.#card(template)));
    return false;
  }

  /** @param {Template} template */
  #card(template) {
    const { title, summary, images } = template;
    const mark = element("span", { className: `monogram ${template.template}`, ariaHidden: "true" }, title.charAt(0));
    const onclick = () => this.#askAboutTemplate(template);
    const words = [element("b", {}, title), element("span", "faint", summary), element("code", {}, images.join("\n"))];
    return element("button", { type: "button", className: "template", onclick }, mark, ...words);
  }

  /** @param {Template} template */
  #askAboutTemplate({ template, title, summary, firstStep, hasRunInContainers }) {
    const [name, size] = [this.#nameInput(this.#freeName(template)), this.#sizeChoice()];
    const trial = hasRunInContainers
      ? "This template has run in real containers, with a stand-in for its image."
      : "This template has not been run in real containers yet.";
    const fields = [field("Name", name), field("Size", size), element("p", "faint form-note", trial)];
    askBeforePlan(title, element("p", {}, `${summary}.`), fields, () => {
      const app = name.value.trim();
      const files = `To change it later, get its files with \`purser init --template ${template} --name ${app}\`.`;
      deploy(app, ["--template", template], size.value, `${firstStep}\n${files}`);
    });
    name.select();
  }

  #askAboutImage() {
    const image = textInput({ placeholder: "nginxinc/nginx-unprivileged:1.27" }, (text) =>
      /^\w\S*$/.test(text) ? "" : "Write an image's name, such as ghcr.io/me/shop:2.",
    );
    const port = textInput({ inputMode: "numeric", placeholder: "8080" }, (text) =>
      /^[1-9]\d*$/.test(text) && Number(text) < 65_536 ? "" : "Write a port from 1 to 65535.",
    );
    const [name, size] = [this.#nameInput(""), this.#sizeChoice()];
    let suggested = "";
    image.addEventListener("input", () => {
      if (name.value !== suggested) return;
      const last = image.value.trim().split("@")[0]?.split("/").at(-1)?.split(":")[0] ?? "";
      name.value = suggested = this.#freeName(last.toLowerCase().replace(/[^a-z0-9]+/g, "-"));
      name.dispatchEvent(new Event("input"));
    });
    const fields = [field("Image", image), field("Port", port), field("Name", name), field("Size", size)];
    askBeforePlan("An image", element("p", {}, "The port that it serves on becomes public."), fields, () =>
      deploy(name.value.trim(), ["--image", image.value.trim(), "--port", port.value.trim()], size.value),
    );
  }

  /** @param {string} value */
  #nameInput(value) {
    return textInput({ value }, (text) => {
      if (!NAME.test(text)) return "Use up to 59 of a-z, 0-9 and -, with no - at either end.";
      return this.#view.namesInUse?.includes(text) ? "You have an app of that name. Choose another." : "";
    });
  }

  /** @param {string} wanted */
  #freeName(wanted) {
    let name = wanted;
    for (let number = 2; this.#view.namesInUse?.includes(name); number += 1) name = `${wanted}-${number}`;
    return name;
  }

  #sizeChoice() {
    const sizes = (this.#view.sizes ?? []).map(({ argument, name, price, hasDisk }) => {
      return /** @type {[string, string]} */ ([argument, `${name}, ${price}${hasDisk === false ? ", no disk" : ""}`]);
    });
    return choice([["", "Let the plan choose"], ...sizes]);
  }
}

/** @type {(name: string, source: string[], size: string, advice?: string) => void} */
function deploy(name, source, size, advice) {
  const command = ["up", "--name", name, ...source, ...(size ? ["--size", size] : [])];
  runJob(`Deploy ${name}`, command, { showsApp: true, advice });
}

/** @type {(folder: string, project: Project | null, isRunning: boolean) => import("../dom.js").Child[]} */
function projectStart(folder, project, isRunning) {
  const heading = element("h2", {}, "This folder");
  const place = element("code", "faint", revealed(folder));
  if (!project) return [heading, place, element("p", "faint", "It has no Compose file, Dockerfile or purser.yaml.")];
  if (project.blockers.length > 0) {
    const blockers = project.blockers.map((blocker) => element("li", {}, revealed(blocker)));
    const words = element("p", {}, `${project.file} cannot be deployed yet:`);
    return [heading, place, words, element("ul", "blockers", ...blockers)];
  }
  const title = `${isRunning ? "Update" : "Deploy"} ${project.name ?? "the project"}`;
  const words = sentences(`The project in \`${project.file}\`.${isRunning ? " An app of its name runs already." : ""}`);
  return [heading, place, words, button(title, "button primary", () => runJob(title, ["up"], { showsApp: true }))];
}
