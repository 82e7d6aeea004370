// The console: joins the list of sessions, the open conversation and the composer.

/** @import { Capability } from "./wire.js" */
import * as api from "./api.js";
import { appsTitle, startApps } from "./apps/screens.js";
import { Composer } from "./composer.js";
import { Conversation } from "./conversation.js";
import { announce, drawIcons, find, setText } from "./dom.js";
import { revealed } from "./literal.js";
import { loading, missing, welcome } from "./placeholders.js";
import { Scroller } from "./scroller.js";
import { Sidebar } from "./sidebar.js";
import { addressOf, keep, readAddress, recall } from "./tab.js";

const POLL_MS = 3000;

const column = find("conversation", HTMLElement);
const tokenDialog = find("token-dialog", HTMLDialogElement);
const deleteDialog = find("delete-dialog", HTMLDialogElement);
const scroller = new Scroller();
const sidebar = new Sidebar(refresh);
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
const polling = { timer: 0, isBusy: false, isDue: false };

drawIcons();
find("skip", HTMLElement).onclick = () => find("prompt", HTMLElement).focus();
find("delete", HTMLElement).onclick = () => conversation && askToDelete(conversation);
tokenDialog.onclose = () => {
  const input = find("token", HTMLInputElement);
  keep("token", input.value.trim());
  input.value = "";
  refresh();
};
addEventListener("hashchange", () => {
  const session = readAddress(conversation?.id ?? null);
  if (session !== (conversation?.id ?? null)) open(session);
});
// A browser allows six connections to one service, so a tab that is out of sight gives up its stream.
document.addEventListener("visibilitychange", () => {
  if (document.hidden) return conversation?.pause();
  conversation?.follow();
  refresh();
});
open(readAddress(null));
startApps(show);
refresh();

/** @param {string | null} session */
function open(session) {
  deleteDialog.close("keep");
  conversation?.pause();
  conversation = session === null ? null : new Conversation(session, show);
  if (!document.hidden) conversation?.follow();
  Object.assign(shown, { view: "", news: null, problem: "" });
  sidebar.select(session);
  composer.open(session);
  composer.focus();
  show();
}

/** Reads the lists now, and again in a while. */
async function refresh() {
  polling.isDue = polling.isBusy;
  if (polling.isBusy) return;
  polling.isBusy = true;
  clearTimeout(polling.timer);
  const offline = find("offline", HTMLElement);
  try {
    const [capabilities] = await Promise.all([api.capabilities(), sidebar.refresh(), composer.queue.refresh()]);
    agents = capabilities.agents;
    composer.offer(capabilities);
    offline.hidden = true;
  } catch (error) {
    const isLocked = error instanceof api.Refusal && error.status === 401;
    offline.hidden = isLocked;
    if (isLocked) askForToken();
  }
  polling.isBusy = false;
  if (polling.isDue || !tokenDialog.open) polling.timer = setTimeout(refresh, polling.isDue ? 0 : POLL_MS);
  show();
}

function askForToken() {
  setText(find("token-error", HTMLElement), recall("token") ? "The service refused that token." : "");
  tokenDialog.showModal();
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
  refresh();
}

function show() {
  const { about, latest, isRunning = false, problem = "" } = conversation ?? {};
  const title = about?.title ?? (conversation ? "Session" : "New session");
  const subject = about?.title ?? appsTitle();
  document.title = `${sidebar.waiting > 0 ? `(${sidebar.waiting}) ` : ""}${subject ? `${subject} · ` : ""}purser`;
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
  refresh();
}
