// Building the page. A string that is given to these functions can only ever become text.

/** @typedef {Node | string | null | undefined | false} Child */

const ICONS = {
  alert: "M12 4 3 19.5h18L12 4ZM12 10v4M12 17v.01",
  apps: "M4.5 4.5h6v6h-6ZM13.5 4.5h6v6h-6ZM4.5 13.5h6v6h-6ZM13.5 13.5h6v6h-6Z",
  bin: "M4 7h16M9.5 7V4.5h5V7M6.5 7l1 13h9l1-13M10.5 11v5M13.5 11v5",
  check: "m5 12.5 4.5 4.5L19 7.5",
  chevron: "m9.5 6 6 6-6 6",
  clip: "m19 11.5-7 7a4.6 4.6 0 0 1-6.5-6.5L13 4.5a3.2 3.2 0 0 1 4.5 4.5l-7.3 7.3a1.6 1.6 0 0 1-2.3-2.3l6.6-6.6",
  cross: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  down: "M12 5v14M6 13l6 6 6-6",
  file: "M6.5 3.5h7l4 4v13h-11ZM13.5 3.5v4h4",
  folder: "M3.5 6h6l2 2.5h9V19h-17Z",
  info: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18ZM12 11v5M12 8v.01",
  key: "M8 11.5a4 4 0 1 0 0 8 4 4 0 0 0 0-8ZM11 12.5 19 4.5M16 7.5l2.5 2.5",
  menu: "M4 7h16M4 12h16M4 17h16",
  plus: "M12 5v14M5 12h14",
  seal: "M12 3 5 6v5.5c0 4.3 2.8 7.7 7 9.5 4.2-1.8 7-5.2 7-9.5V6l-7-3ZM9 12l2.2 2.2L15 10",
  stop: "M7 7h10v10H7Z",
  up: "M12 19V5M6 11l6-6 6 6",
};

/** @typedef {keyof typeof ICONS} IconName */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} properties Or just its classes.
 * @param {Child[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, typeof properties === "string" ? { className: properties } : properties);
  for (const child of children) if (child) made.append(child);
  return made;
}

/**
 * @param {string} label
 * @param {string} className
 * @param {() => void} onclick
 */
export function button(label, className, onclick) {
  return element("button", { type: "button", className, onclick }, label);
}

/** @param {IconName} name */
export function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", `icon ${name}`);
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(svg.namespaceURI, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

/** Gives their icons to the elements of index.html that name one. */
export function drawIcons() {
  for (const name of /** @type {IconName[]} */ (Object.keys(ICONS))) {
    for (const holder of document.querySelectorAll(`[data-icon=${name}]`)) holder.prepend(icon(name));
  }
}

/**
 * An element of index.html.
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function find(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no ${kind.name} #${id}`);
  return found;
}

/**
 * Leaves equal text alone, so that a selection stays and a live region does not repeat itself.
 * @param {Element} target
 * @param {string} text
 */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/**
 * Tells a screen reader. Streamed text is never announced: it would drown everything else.
 * @param {string} text
 */
export function announce(text) {
  find("announcer", HTMLElement).textContent = text;
}

/**
 * A row that opens. Its content is built when it first does.
 * @param {string} className
 * @param {Child[]} summary
 * @param {() => Node} build
 */
export function disclosure(className, summary, build, isOpen = false) {
  const details = element("details", `row ${className}`, element("summary", {}, ...summary, icon("chevron")));
  const fill = () => details.append(element("div", "row-body", build()));
  details.open = isOpen;
  if (isOpen) fill();
  else details.addEventListener("toggle", fill, { once: true });
  return details;
}

/**
 * The second half of a double click lands on whatever has moved into the place of what the first half pressed.
 * @param {HTMLElement} area
 */
export function ignoreDoubleClicks(area) {
  /** @param {MouseEvent} event */
  const swallow = (event) => {
    if (event.detail < 2) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  area.addEventListener("click", swallow, { capture: true });
}
