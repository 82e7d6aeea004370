// The console: joins the list of sessions, the screens of apps and the chat, and keeps in touch with the service.

import * as api from "./api.js";
import { appsTitle, loadOtherScreens, startApps } from "./apps/screens.js";
import { drawIcons, find, setText } from "./dom.js";
import { Sidebar } from "./sidebar.js";
import { keep, readAddress, recall } from "./tab.js";

const POLL_MS = 3000;
/** How long the chat's files wait for a screen of apps that is slow to come. */
const HEAD_START_MS = 500;

const tokenDialog = find("token-dialog", HTMLDialogElement);
const sidebar = new Sidebar(refresh);
const polling = { timer: 0, isBusy: false, isDue: false };
/** @type {typeof import("./chat.js") | undefined} */
let chat;

drawIcons();
tokenDialog.onclose = () => {
  const input = find("token", HTMLInputElement);
  keep("token", input.value.trim());
  input.value = "";
  refresh();
};
document.addEventListener("visibilitychange", () => document.hidden || refresh());
readAddress(null);
// The chat is half of the page's files, and a tab that opens on the apps should not wait for them.
await Promise.race([startApps(showTitle), new Promise((resume) => setTimeout(resume, HEAD_START_MS))]).catch(sayUnloaded);
chat = await import("./chat.js").catch(sayUnloaded);
chat?.startChat({ sidebar, refresh, changed: showTitle });
refresh();
loadOtherScreens().catch(sayUnloaded);

/** A browser does not ask again for a module that once failed to load. */
function sayUnloaded() {
  find("unloaded", HTMLElement).hidden = false;
  return undefined;
}

/** Reads the lists now, and again in a while. */
async function refresh() {
  polling.isDue = polling.isBusy;
  if (polling.isBusy) return;
  polling.isBusy = true;
  clearTimeout(polling.timer);
  const offline = find("offline", HTMLElement);
  try {
    const [capabilities] = await Promise.all([api.capabilities(), sidebar.refresh(), chat?.refreshQueue()]);
    chat?.offer(capabilities);
    offline.hidden = true;
  } catch (error) {
    const isLocked = error instanceof api.Refusal && error.status === 401;
    offline.hidden = isLocked;
    if (isLocked) askForToken();
  }
  polling.isBusy = false;
  if (polling.isDue || !tokenDialog.open) polling.timer = setTimeout(refresh, polling.isDue ? 0 : POLL_MS);
  showTitle();
}

function askForToken() {
  setText(find("token-error", HTMLElement), recall("token") ? "The service refused that token." : "");
  tokenDialog.showModal();
}

function showTitle() {
  const subject = chat?.chatTitle() ?? appsTitle();
  document.title = `${sidebar.waiting > 0 ? `(${sidebar.waiting}) ` : ""}${subject ? `${subject} · ` : ""}purser`;
}
