// The chat: the open conversation and the composer.

/** @import { Sidebar } from "./sidebar.js" */
/** @import { Capabilities, Capability } from "./wire.js" */
import * as api from "./api.js";
import { Composer } from "./composer.js";
import { Conversation } from "./conversation.js";
import { announce, find, setText } from "./dom.js";
import { revealed } from "./literal.js";
import { loading, missing, welcome } from "./placeholders.js";
import { Scroller } from "./scroller.js";
import { addressOf, readAddress } from "./tab.js";

/**
 * @typedef {object} Frame The page around the chat.
 * @property {Sidebar} sidebar
 * @property {() => void} refresh Reads the lists now.
 * @property {() => void} changed Hears that the title may be another.
 */

const column = find("conversation", HTMLElement);
const deleteDialog = find("delete-dialog", HTMLDialogElement);
const scroller = new Scroller();
const composer = new Composer((session) => {
  if (session !== conversation?.id) location.hash = addressOf(session);
  else if (!document.hidden) conversation.follow();
  scroller.follow();
});

/** @type {Conversation | null} */
let conversation = null;
/** @type {Capability[] | null} */
let agents = null;
/** What the column holds, and the state that a screen reader last heard of. */
const shown = { view: "", news: /** @type {unknown} */ (null), problem: "" };
/** @type {Frame} */
let frame;

/** The open session's, if there is one. */
export const chatTitle = () => conversation?.about?.title;

export const refreshQueue = () => composer.queue.refresh();

/** @param {Frame} around */
export function startChat(around) {
  frame = around;
  find("composer", HTMLElement).hidden = false;
  find("skip", HTMLElement).onclick = () => find("prompt", HTMLElement).focus();
  find("delete", HTMLElement).onclick = () => conversation && askToDelete(conversation);
  addEventListener("hashchange", () => {
    const session = readAddress(conversation?.id ?? null);
    if (session !== (conversation?.id ?? null)) open(session);
  });
  addEventListener("machinechange", () => composer.open(conversation?.id ?? null));
  // A browser allows six connections to one service, so a tab that is out of sight gives up its stream.
  document.addEventListener("visibilitychange", () => {
    if (document.hidden) conversation?.pause();
    else conversation?.follow();
  });
  open(readAddress(null));
}

/** @param {Capabilities} capabilities */
export function offer(capabilities) {
  agents = capabilities.agents;
  composer.offer(capabilities);
  show();
}

/** @param {string | null} session */
function open(session) {
  deleteDialog.close("keep");
  conversation?.pause();
  conversation = session === null ? null : new Conversation(session, show);
  if (!document.hidden) conversation?.follow();
  Object.assign(shown, { view: "", news: null, problem: "" });
  frame.sidebar.select(session);
  composer.open(session);
  composer.focus();
  show();
}

/** @param {Conversation} doomed The question is about this one, whatever is open when it is answered. */
function askToDelete({ id, about }) {
  setText(find("delete-name", HTMLElement), about?.title ?? "");
  deleteDialog.returnValue = "";
  deleteDialog.onclose = () => deleteDialog.returnValue === "delete" && deleteSession(id);
  deleteDialog.showModal();
}

/** @param {string} id */
async function deleteSession(id) {
  try {
    await api.remove(id);
  } catch (error) {
    const isGone = error instanceof api.Refusal && error.code === "SESSION_NOT_FOUND";
    if (!isGone) return composer.complain(api.explain(error));
  }
  if (conversation?.id === id) location.hash = "";
  frame.refresh();
}

function show() {
  const { about, latest, isRunning = false, problem = "" } = conversation ?? {};
  const title = about?.title ?? (conversation ? "Session" : "New session");
  frame.changed();
  setText(find("title", HTMLElement), title);
  setText(find("folder-shown", HTMLElement), revealed(conversation?.folder ?? ""));
  find("delete", HTMLElement).hidden = !about || isRunning;
  composer.show({ isRunning, isGone: conversation?.state === "missing", lastAgent: latest?.agent ?? "" });
  if (shown.problem !== problem) composer.complain((shown.problem = problem));
  showColumn();
  if (conversation?.state === "ready") tellNews();
  else scroller.waitFor(undefined);
}

function showColumn() {
  const view = conversation?.state ?? (agents ? `welcome ${agents.map(({ kind }) => kind)}` : "loading");
  if (view === shown.view) return;
  shown.view = view;
  if (view === "loading") column.replaceChildren(loading());
  else if (view === "missing") column.replaceChildren(missing());
  else column.replaceChildren(conversation?.element ?? welcome(agents ?? [], composer.suggest.bind(composer)));
  scroller.follow();
}

/** Acts when a turn begins, asks, is answered or ends. */
function tellNews() {
  const turn = conversation?.latest;
  const card = turn?.openCards[0];
  const news = card ?? (turn?.ending ? turn.element : turn);
  if (!turn || news === shown.news) return;
  const isFirst = shown.news === null;
  shown.news = news;
  scroller.waitFor(card);
  // The focus was on a card that has now gone.
  if (document.activeElement === document.body && getSelection()?.isCollapsed !== false) composer.focus();
  if (card) announce(`${card.ariaLabel}. It waits for your answer, just before the prompt.`);
  else if (!isFirst) announce(turn.ending || `${turn.agent} is working.`);
  frame.refresh();
}
