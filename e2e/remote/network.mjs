// Three network namespaces. The test's own is the device's. Both it and the machine's reach the relay's, which
// forwards nothing, so there is no route between them.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { networkInterfaces } from "node:os";

export const RELAY_HOST = "10.9.0.1";

class Place {
  /** Without a process that holds a namespace, it is the test's own. */
  constructor(holder) {
    this.pid = holder?.pid ?? process.pid;
  }

  /** The arguments for `spawn` or `execFile` that run a command here. */
  enter(...command) {
    return ["/usr/bin/nsenter", [`--net=/proc/${this.pid}/ns/net`, ...command]];
  }

  run(...command) {
    return execFileSync(...this.enter(...command), { encoding: "utf8" });
  }

  ip(words) {
    this.run("ip", ...words.split(" "));
  }
}

async function newPlace() {
  // It ends when its input does, which is with this process.
  const holder = spawn("unshare", ["--net", "sh", "-c", "ip link set lo up && echo && exec cat"]);
  await once(holder.stdout, "data");
  for (const handle of [holder, holder.stdin, holder.stdout, holder.stderr]) handle.unref();
  return new Place(holder);
}

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "run this through `cargo test -- --ignored remote::`");
export const [device, relay, machine] = [new Place(), await newPlace(), await newPlace()];

relay.ip(`address add ${RELAY_HOST}/32 dev lo`);
for (const [name, place, subnet] of [
  ["device", device, "10.1.0"],
  ["machine", machine, "10.2.0"],
]) {
  relay.ip(`link add ${name} type veth peer name uplink netns ${place.pid}`);
  relay.ip(`address add ${subnet}.1/24 dev ${name}`);
  relay.ip(`link set ${name} up`);
  place.ip(`address add ${subnet}.2/24 dev uplink`);
  place.ip("link set uplink up");
  place.ip(`route add ${RELAY_HOST} via ${subnet}.1`);
}

/** Packets between the machine and the relay vanish, and neither end is told. */
export function cutLink() {
  relay.ip("link set machine down");
  return () => relay.ip("link set machine up");
}

export function assertNoWayIn() {
  const listening = machine.run("ss", "--listening", "--tcp", "--udp", "--numeric", "--no-header").trim().split("\n");
  for (const socket of listening) assert.match(socket, / 127\.0\.0\.1:\d+ /);
  assert.equal(device.run("ip", "route", "show", "match", "10.2.0.2"), "");
}
