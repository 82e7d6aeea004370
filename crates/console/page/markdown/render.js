// Markdown as elements. Only the tags named here can come of it, and only links carry anything that an agent chose.

/** @import { Block } from "./blocks.js" */
import { element } from "../dom.js";
import { revealed } from "../literal.js";

const MAX_DEPTH = 4;
/** The page's own headings are above these. */
const HEADINGS = /** @type {const} */ (["h3", "h4", "h5"]);

/** Every repetition is bounded, so that no text takes long to match. */
const INLINE = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<!`)(?<ticks>`{1,3})(?!`)(?<code>[^]{1,500}?)(?<!`)\k<ticks>(?!`)/,
    /!?\[(?<label>[^[\]]{0,300})\]\((?<target>(?:[^\s()]|\([^\s()]{0,100}\)){1,2000})(?: "[^"]{0,200}")?\)/,
    /<(?<angled>https?:\/\/[^\s<>]{1,2000})>/,
    /\b(?<bare>https?:\/\/[^\s<>"`]{0,2000}[^\s<>"`.,:;!?'*_~)\]])/,
    /\*\*(?<strong>\S[^]{0,500}?)(?<!\s)\*\*(?!\*)/,
    /~~(?<del>[^\s~][^]{0,500}?)(?<!\s)~~/,
    /(?<![\w*])(?<mark>[*_])(?<em>[^\s*_][^]{0,300}?)(?<![\s*_])\k<mark>(?![\w*])/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

/**
 * @param {Block} block
 * @returns {HTMLElement}
 */
export function render(block) {
  switch (block.kind) {
    case "paragraph":
      return element("p", {}, ...inline(block.text));
    case "heading":
      return element(HEADINGS[block.level - 1] ?? "h6", {}, ...inline(block.text));
    case "code":
      return element("pre", { title: block.language }, element("code", {}, revealed(block.text)));
    case "quote":
      return element("blockquote", {}, ...block.blocks.map(render));
    case "list": {
      const items = block.items.map((blocks) => element("li", {}, ...blocks.map(render)));
      return block.start === null ? element("ul", {}, ...items) : element("ol", { start: block.start }, ...items);
    }
    case "table": {
      const [head, ...body] = block.rows.map((cells, row) => {
        const tag = row === 0 ? "th" : "td";
        return element("tr", {}, ...cells.map((cell, at) => element(tag, block.aligns[at], ...inline(cell))));
      });
      return element("div", "wide", element("table", {}, element("thead", {}, head), element("tbody", {}, ...body)));
    }
    case "rule":
      return element("hr");
  }
}

/**
 * @param {string} text
 * @returns {(Node | string)[]}
 */
function inline(text, depth = 0) {
  if (depth >= MAX_DEPTH) return [text];
  const parts = [];
  let done = 0;
  for (const match of text.matchAll(INLINE)) {
    parts.push(text.slice(done, match.index), span(match, depth + 1));
    done = match.index + match[0].length;
  }
  return [...parts, text.slice(done)];
}

/**
 * @param {RegExpExecArray} match
 * @param {number} depth
 */
function span(match, depth) {
  const { escaped, code, label, target, angled, bare, strong, del, em } = match.groups ?? {};
  if (code) return element("code", {}, revealed(code));
  if (strong) return element("strong", {}, ...inline(strong, depth));
  if (del) return element("del", {}, ...inline(del, depth));
  if (em) return element("em", {}, ...inline(em, depth));
  return escaped ?? link(target ?? angled ?? bare ?? "", label) ?? match[0];
}

/**
 * An image is a link too, since fetching it would tell its server. A label could lie, so the host follows it.
 * @param {string} target
 * @param {string} [label]
 */
export function link(target, label) {
  if (!/^https?:\/\//i.test(target) || !URL.canParse(target)) return null;
  const { href, host, username, password } = new URL(target);
  if (username || password) return null;
  const anchor = element("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" });
  if (!label || label === target) anchor.append(href === `${target}/` ? target : href);
  else anchor.append(element("bdi", {}, revealed(label.replace(/\*\*|`/g, ""))), element("span", "host", ` (${host})`));
  return anchor;
}
