// Whatever is killed or cut, devices come back and lose nothing.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { RELAY_HOST, assertNoWayIn, cutLink, device, machine, relay } from "./network.mjs";
import * as world from "./world.mjs";

const { KIND, RELAY, STAND_IN_CONFIG, User, connect, eventually, startRelay } = world;
const EVENTS = 100_000;

test("100,000 events arrive once and in order", async (test) => {
  let relayProgram = await startRelay(test);
  const owner = new User(test, machine, STAND_IN_CONFIG);
  const service = await owner.start("serve", "--port", "0");
  const startAdapter = () => owner.start("adapter", "--relay", RELAY, "--service", service.url);
  let adapter = await startAdapter();
  const port = await connect(test, adapter.pair_link);
  const { agents } = await port.get("/roster");
  assert(agents.some(({ kind, online }) => kind === KIND && online));
  assertNoWayIn();

  // Each begins an outage, and gives the function that ends it.
  const outages = {
    5_000: async () => (await relayProgram.stop("SIGKILL"), async () => (relayProgram = await startRelay(test))),
    30_000: async () => (await adapter.stop("SIGKILL"), async () => (adapter = await startAdapter())),
    55_000: cutLink,
  };
  let [last, deltas, suffered] = [0, 0, 0];
  let outage = Promise.resolve();
  async function suffer(begin) {
    const end = await begin();
    await port.until(false);
    assert((await port.get("/roster")).agents.every(({ online }) => !online));
    await end();
    await port.until(true);
    suffered += 1;
  }

  await port.post("/execute", { session_id: "s", agent: KIND, prompt: `flood ${EVENTS}` });
  for await (const event of port.events("s")) {
    assert.equal(event.id, ++last);
    if (event.type === "text_delta") assert.equal(parseInt(event.text), deltas++);
    if (event.type === "complete") assert.equal(suffered, 3, "each outage came while events were still to be sent");
    if (outages[last]) outage = (await outage, suffer(outages[last]));
  }
  assert.equal(deltas, EVENTS);

  await port.stop("SIGKILL");
  const again = await connect(test, null, port.user);
  await again.until(true);
  assert.deepEqual((await again.get("/roster")).agents, agents);
});

test("behind nginx with TLS, every device is back within 10 s of losing one of two relays", async (test) => {
  const { cwd } = new User(test, relay);
  const subject = ["-subj", "/CN=relay", "-addext", `subjectAltName=IP:${RELAY_HOST}`];
  const leaf = ["-addext", "basicConstraints=critical,CA:FALSE", "-keyout", "key.pem", "-out", "cert.pem"];
  const request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(" ");
  execFileSync("openssl", [...request, ...subject, ...leaf], { cwd, stdio: "ignore" });
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((use) => `${use}_temp_path .;`);
  writeFileSync(
    join(cwd, "nginx.conf"),
    `daemon off; master_process off; user root; pid nginx.pid; events {}
     http {
       access_log off; ${temporary.join(" ")}
       upstream relays { hash $uri consistent; server ${RELAY_HOST}:8801; server ${RELAY_HOST}:8802; }
       server {
         listen ${RELAY_HOST}:8443 ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
         location / {
           proxy_pass http://relays;
           proxy_http_version 1.1;
           proxy_set_header Upgrade $http_upgrade;
           proxy_set_header Connection upgrade;
         }
       }
     }`,
  );
  const token = { PURSER_RELAY_TOKEN: "for-our-machines" };
  const trust = { SSL_CERT_FILE: join(cwd, "cert.pem") };
  const relays = await Promise.all(["8801", "8802"].map((port) => startRelay(test, port, token)));
  const nginx = world.projectFile("target/e2e/nginx/sbin/nginx");
  world.start(test, relay, [nginx, "-e", "stderr", "-c", "nginx.conf", "-p", cwd]);

  const service = await world.startPython(test);
  const counts = () => Promise.all(relays.map(async ({ url }) => (await (await fetch(`${url}/health`)).json()).machines));
  const ports = [];
  while (ports.length < 4 || (await counts()).includes(0)) {
    const owner = new User(test, machine, "", { ...token, ...trust });
    const { pair_link } = await owner.start("adapter", "--relay", `https://${RELAY_HOST}:8443`, "--service", service);
    ports.push(await connect(test, pair_link, new User(test, device, "", trust)));
  }

  const killedAt = Date.now();
  await relays.shift().stop("SIGKILL");
  for (const port of ports) await eventually("it is back", async () => (await port.get("/capabilities")).status === 200);
  const seconds = (Date.now() - killedAt) / 1000;
  test.diagnostic(`${ports.length} devices were back after ${seconds} s`);
  assert(seconds < 10);
  assert.deepEqual(await counts(), [ports.length]);
});
