// A relay for one machine, written from the protocol's document, that records everything and meddles when its
// parent says so.
import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const { WebSocketServer } = createRequire(new URL("../../target/e2e/remote/", import.meta.url))("ws");
const [READY, OPEN, DATA, CLOSE, CREDIT] = [0, 1, 2, 3, 4];

const record = [];
/** What each channel's device sent. */
const recordings = [];
const devices = new Map();
let machine = null;
let lastChannel = 0;
/** @type {{attack: string, direction: string, skip: number} | null} */
let armed = null;
const held = new Map();

function tellMachine(type, channel, payload = Buffer.alloc(0)) {
  const start = Buffer.of(type, 0, 0, 0, 0);
  start.writeUInt32BE(channel, 1);
  machine?.send(Buffer.concat([start, payload]));
}

/** The frames to pass on in this one's place. */
function meddle(direction, channel, frame) {
  const late = held.get(`${direction} ${channel}`);
  if (held.delete(`${direction} ${channel}`)) return [frame, late];
  if (armed?.direction !== direction || armed.skip-- > 0) return [frame];
  const { attack } = armed;
  armed = null;
  if (attack === "replay") return [frame, frame];
  if (attack === "alter") return [Buffer.concat([frame.subarray(0, -1), Buffer.of(frame.at(-1) ^ 1)])];
  if (attack === "reorder") held.set(`${direction} ${channel}`, frame);
  return [];
}

function serveMachine(socket) {
  socket.send(randomBytes(32));
  socket.once("message", () => {
    machine = socket;
    tellMachine(READY, 0);
    socket.on("message", (envelope) => {
      const [channel, frame] = [envelope.readUInt32BE(1), envelope.subarray(5)];
      if (envelope[0] === CLOSE) return (devices.get(channel)?.close(), devices.delete(channel));
      for (const passed of meddle("down", channel, frame)) devices.get(channel)?.send(passed);
      tellMachine(CREDIT, channel, Buffer.of(0, 1, 0, 0));
    });
    socket.on("close", () => {
      machine = null;
      for (const device of devices.values()) device.close(4404);
    });
  });
}

function serveDevice(socket) {
  if (!machine) return socket.close(4404);
  const [channel, sent] = [++lastChannel, []];
  recordings.push(sent);
  devices.set(channel, socket);
  tellMachine(OPEN, channel);
  socket.on("message", (frame) => {
    sent.push(frame);
    for (const passed of meddle("up", channel, frame)) tellMachine(DATA, channel, passed);
  });
  socket.on("close", () => tellMachine(CLOSE, channel));
}

/** Plays each channel to the machine again, and gives how many frames came back on each before it was closed. */
function replayAll() {
  const replay = (frames) =>
    new Promise((resolve) => {
      const channel = ++lastChannel;
      let answers = 0;
      devices.set(channel, { send: () => (answers += 1), close: () => resolve(answers) });
      tellMachine(OPEN, channel);
      for (const frame of frames) tellMachine(DATA, channel, frame);
    });
  return Promise.all(recordings.filter((frames) => frames.length > 1).map(replay));
}

process.on("message", async ({ order, ...plan }) => {
  if (order === "arm") armed = plan;
  const replayed = order === "replay" ? await replayAll() : null;
  process.send({ isArmed: armed !== null, replayed, record: order === "record" && Buffer.concat(record).toString("hex") });
});

const server = createServer((_, response) => response.writeHead(204).end());
new WebSocketServer({ server }).on("connection", (socket, request) => {
  record.push(Buffer.from(JSON.stringify([request.url, request.rawHeaders])));
  socket.on("message", (frame) => record.push(frame));
  socket.on("error", () => {});
  (request.url.endsWith("?role=machine") ? serveMachine : serveDevice)(socket);
});
server.listen(8791, process.argv[2], () => console.log("listening"));
