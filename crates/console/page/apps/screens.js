// The screens of apps. They take the conversation's place at the addresses #apps, #apps=new and #app=LEASE.

/** @import { Network, Screen, View } from "./views.js" */
import { Refusal } from "../api.js";
import { button, element, find, icon, setText } from "../dom.js";
import { ListScreen } from "./list.js";
import { Slot, callout, minute, reading, sentences } from "./pieces.js";
import { poll } from "./poll.js";

const NETWORKS = { mainnet: "Mainnet", testnet: "Testnet", sandbox: "Sandbox", other: "" };
const CONTAINERS = {
  simulated: "containers are simulated, so addresses lead nowhere",
  local: "containers run on this machine",
  unknown: "containers may be simulated",
};
/** After this long with nothing from the chain, the page says what may be holding it up. */
const SLOW_MS = 3000;

const list = new ListScreen();
const back = element("a", { href: "#apps", className: "crumb" }, "Apps");
const heading = element("h1", { tabIndex: -1 });
const newApp = element("a", { href: "#apps=new", className: "button primary" }, icon("plus"), "New app");
const band = new Slot(element("p"));
const notice = new Slot(element("div", "screen"));
const scroller = element("div", "apps-scroller");

/** @type {{screen: Screen<View>, stop: () => void} | null} */
let current = null;
/** Counts the changes of address, so that a screen which is slow to load does not cover a later one. */
let openings = 0;
let changed = () => {};
/** Hears the first view. @type {(() => void) | null} */
let answered = null;

/** The open screen's, or nothing while a conversation is shown. */
export const appsTitle = () => current?.screen.title ?? "";

/**
 * Resolves once the screen that the address names has been painted, and at once if it names none.
 * @param {() => void} onChange Hears that the title may be another.
 */
export async function startApps(onChange) {
  changed = onChange;
  find("skip", HTMLElement).after(button("Skip to the apps", "button skip apps-skip", () => heading.focus()));
  find("open-menu", HTMLElement).after(element("div", "apps-top", back, heading, newApp));
  find("apps", HTMLElement).append(band.element, scroller);
  addEventListener("hashchange", () => open(true));
  await open(false);
  if (!current) return;
  await new Promise((resolve) => (answered = () => requestAnimationFrame(() => setTimeout(resolve))));
}

/** The list paints without these two. */
export const loadOtherScreens = () => Promise.all([import("./app.js"), import("./new.js")]);

/** @returns {Promise<() => Screen<View> | null>} Makes the screen that the address names. */
async function loadScreenOfAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const lease = address.get("app");
  const isApp = lease !== null && /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(lease);
  if (!isApp && address.get("apps") !== "new") return () => (address.has("apps") || address.has("app") ? list : null);
  const [{ AppScreen }, { NewScreen }] = await loadOtherScreens();
  return () => (isApp ? new AppScreen(lease) : new NewScreen());
}

/** @param {boolean} takesFocus */
async function open(takesFocus) {
  const opening = (openings += 1);
  const makeScreen = await loadScreenOfAddress();
  if (opening !== openings) return;
  const screen = makeScreen();
  current?.stop();
  current?.screen.leave?.();
  current = null;
  document.body.classList.toggle("shows-apps", screen !== null);
  find("apps-link", HTMLElement).ariaCurrent = screen && "page";
  if (!screen) return changed();

  const openedAt = performance.now();
  /** @param {View} view */
  const show = (view) => {
    const isReading = screen.show(view);
    showBand(view);
    showNotice(view, Boolean(screen.element.hidden), performance.now() - openedAt > SLOW_MS);
    showTitle(screen);
    answered?.();
    answered = null;
    return isReading && !view.problem;
  };
  current = { screen, stop: poll(screen.path, show, showRefusal) };
  screen.element.hidden = true;
  showNotice({ problem: null }, true, false);
  scroller.replaceChildren(notice.element, screen.element);
  scroller.scrollTop = 0;
  back.hidden = screen === list;
  newApp.hidden = screen !== list;
  heading.textContent = "";
  showTitle(screen);
  if (takesFocus) heading.focus();
}

/** @param {Screen<View>} screen */
function showTitle({ title }) {
  if (heading.textContent === title) return;
  setText(heading, title);
  changed();
}

/** @param {View} view */
function showBand({ network, account, accountName }) {
  band.element.className = network ? `network-band ${network.kind}` : "";
  band.show([network, account, accountName], () => {
    if (!network) return [];
    const name = element("b", { title: network.chainId }, NETWORKS[network.kind] || network.chainId);
    const owner = accountName ? ["Account ", element("b", {}, accountName), " "] : ["Wallet "];
    const wallet =
      account && element("span", { className: "account", title: account }, ...owner, element("code", {}, account));
    return [element("span", {}, name, ...remarksOn(network).map((remark) => ` · ${remark}`)), wallet];
  });
}

/** @param {Network} network */
function remarksOn({ kind, containers }) {
  const money = kind === "other" ? [] : [kind === "mainnet" ? "real money" : "play money"];
  return containers ? [...money, CONTAINERS[containers]] : money;
}

/**
 * @param {View} view
 * @param {boolean} isEmpty Whether the screen has nothing to show.
 * @param {boolean} isSlow
 */
function showNotice({ problem, time }, isEmpty, isSlow) {
  notice.show([problem, isEmpty, isEmpty && isSlow], () => {
    const stale = time ? `This is how things stood on ${minute(time)}` : "Your apps cannot be read";
    if (problem) return [callout("warn", [element("b", { role: "alert" }, stale), sentences(problem)])];
    const hint = "If the wallet is encrypted, the terminal of `purser serve` is asking for its password.";
    return isEmpty ? [reading("Reading the chain"), isSlow && sentences(hint, "faint")] : [];
  });
}

/**
 * The page says elsewhere that the service does not answer, or needs its token.
 * @param {unknown} error
 */
function showRefusal(error) {
  if (!(error instanceof Refusal) || error.status === 401) return;
  const problem = error.status === 404 ? "This service has agents, but no apps to show." : error.message;
  showNotice({ problem }, true, false);
}
