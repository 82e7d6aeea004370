// Shows one machine's pushes. A push has no content, so all that this knows is whose worker it is.

/**
 * @typedef {{waitUntil: (work: Promise<unknown>) => void, notification: Notification}} WorkerEvent
 * @typedef {object} WorkerScope
 * @property {ServiceWorkerRegistration} registration
 * @property {{openWindow: (address: URL) => Promise<unknown>}} clients
 * @property {(type: string, listener: (event: WorkerEvent) => void) => void} addEventListener
 */

const worker = /** @type {WorkerScope} */ (/** @type {unknown} */ (globalThis));
const machine = worker.registration.scope.split("/").at(-2);

worker.addEventListener("push", (event) => {
  const title = new URLSearchParams(location.search).get("name") ?? "purser";
  const options = { body: "A session needs you, or its turn has ended.", tag: machine, renotify: true };
  event.waitUntil(worker.registration.showNotification(title, options));
});

worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(worker.clients.openWindow(new URL(`../../?machine=${machine}`, location.href)));
});
