// Starts the Chromium that install.sh set up, with nothing of its own to say to the network.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const installed = new URL("../../target/e2e/browser/", import.meta.url);

/** It can reach loopback, and the addresses that are given. */
export function launch(...addresses) {
  const executablePath = fileURLToPath(new URL("chromium", installed));
  if (!existsSync(executablePath)) throw new Error("Chromium is missing: run e2e/browser/install.sh");
  const { chromium } = createRequire(installed)("playwright-core");
  return chromium.launch({
    executablePath,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--no-proxy-server",
      ["--host-resolver-rules=MAP * ~NOTFOUND", "127.0.0.1", "localhost", ...addresses].join(", EXCLUDE "),
    ],
  });
}
