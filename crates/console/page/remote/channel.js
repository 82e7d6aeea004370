// One sealed channel to a machine, over one socket to its relay. It ends at the first thing that is out of place.

/** @import { Agent, Bytes, Keys, Problem, RequestHead, Welcome } from "./remote.js" */
/** @import { CipherState } from "./noise.js" */
import { EMPTY, fromBase64url, join, parseJson, utf8 } from "./bytes.js";
import { importSharedKey, initiate, makeKeyPair } from "./noise.js";

const [HELLO, WELCOME, REFUSED, HEARTBEAT, ROSTER, REQUEST, RESPONSE, BODY, END, CREDIT, CANCEL] = /** @type {const} */ ([
  0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
]);
const PIECE_BYTES = 16 << 10;
const CREDIT_STEP_BYTES = 32 << 10;
/** The machine sends a heartbeat every 2 s. */
const SILENCE_MS = 7000;

/** @type {Record<number, Problem>} */
const CLOSE_CODES = {
  4404: { code: "MACHINE_OFFLINE", message: "the machine is not connected to the relay" },
  4429: { code: "TOO_MANY_DEVICES", message: "the relay has too many devices for this machine" },
};
const UNREACHABLE = { code: "RELAY_UNREACHABLE", message: "the relay cannot be reached" };
const LOST = { code: "CONNECTION_LOST", message: "the connection to the relay was lost" };
const SILENT = { code: "MACHINE_SILENT", message: "the machine has stopped answering" };
const BROKEN = { code: "CHANNEL_BROKEN", message: "a frame was damaged, repeated or out of order" };

/**
 * @typedef {{problem: Problem, isRefusal: boolean}} Ending A refusal is the machine's own word, and is final.
 * @typedef {{status: number, is_stream: boolean, body: ReadableStream<Bytes>}} Answer
 * @typedef {{begin: (head: Omit<Answer, "body">) => void, add: (piece: Bytes) => void, end: () => void,
 *   fail: (reason: unknown) => void}} Exchange
 */

export class Channel {
  /** @type {Promise<Ending>} */
  ended;
  isOpen = false;

  #socket;
  #listener;
  /** @type {(ending: Ending) => void} */
  #resolve = () => {};
  #isOver = false;
  /** @type {CipherState | undefined} */
  #sender;
  /** @type {(frame: Bytes) => Promise<void>} */
  #readFrame = () => Promise.reject(new Error("a frame came before the handshake"));
  /** WebCrypto answers in any order, so each direction is a chain of promises. */
  #reading = Promise.resolve();
  #writing = Promise.resolve();
  /** @type {Map<number, Exchange>} */
  #exchanges = new Map();
  #lastId = 0;
  #heardAt = Date.now();
  #watchdog = setInterval(() => Date.now() - this.#heardAt > SILENCE_MS && this.close(this.#silence()), 500);

  /**
   * @param {Keys} keys
   * @param {{link: Bytes, name: string}} introduction The link's id, which is zeros once the device is paired.
   * @param {{welcomed: (welcome: Welcome) => void, rosterChanged?: (agents: Agent[]) => void}} listener
   */
  constructor(keys, introduction, listener) {
    this.#listener = listener;
    this.ended = new Promise((resolve) => (this.#resolve = resolve));
    this.#socket = new WebSocket(`${keys.relay.replace(/^http/, "ws")}/v1/${keys.machine}?role=device`);
    this.#socket.binaryType = "arraybuffer";
    let whyClosed = UNREACHABLE;
    this.#socket.onopen = () => {
      whyClosed = LOST;
      this.#inTurn(() => this.#shakeHands(keys, introduction));
    };
    this.#socket.onmessage = ({ data }) => {
      this.#heardAt = Date.now();
      this.#inTurn(() => this.#readFrame(new Uint8Array(data)));
    };
    this.#socket.onclose = ({ code }) => this.#inTurn(async () => this.close(CLOSE_CODES[code] ?? whyClosed));
  }

  /** @param {Problem} problem */
  close(problem, isRefusal = false) {
    if (this.#isOver) return;
    [this.#isOver, this.isOpen] = [true, false];
    clearInterval(this.#watchdog);
    this.#socket.close();
    for (const exchange of this.#exchanges.values()) exchange.fail(new TypeError(problem.message));
    this.#exchanges.clear();
    this.#resolve({ problem, isRefusal });
  }

  /**
   * The machine is given credit only as the body is read, so what the page has not asked for stays in the log.
   * @param {RequestHead} head
   * @param {Bytes} content
   * @param {AbortSignal} [signal]
   * @returns {Promise<Answer>}
   */
  request(head, content, signal) {
    return new Promise((resolve, reject) => {
      if (!this.isOpen) throw new TypeError(LOST.message);
      const id = ++this.#lastId;
      /** @type {ReadableStreamDefaultController<Bytes>} */
      let pieces;
      let unpaid = 0;
      const giveCredit = () => {
        if (unpaid < CREDIT_STEP_BYTES || (pieces.desiredSize ?? 0) <= 0) return;
        const amount = new Uint8Array(4);
        new DataView(amount.buffer).setUint32(0, unpaid);
        unpaid = 0;
        this.#send(CREDIT, id, amount);
      };
      /** @param {unknown} reason */
      const fail = (reason) => {
        signal?.removeEventListener("abort", abandon);
        if (this.#exchanges.delete(id)) this.#send(CANCEL, id);
        reject(reason);
        pieces.error(reason);
      };
      const abandon = () => fail(signal?.reason);
      /** @type {ReadableStream<Bytes>} */
      const body = new ReadableStream({
        start: (controller) => void (pieces = controller),
        pull: giveCredit,
        cancel: fail,
      });
      this.#exchanges.set(id, {
        begin: (answer) => resolve({ ...answer, body }),
        add: (piece) => {
          unpaid += piece.length;
          pieces.enqueue(piece);
        },
        end: () => {
          signal?.removeEventListener("abort", abandon);
          this.#exchanges.delete(id);
          pieces.close();
        },
        fail,
      });
      signal?.addEventListener("abort", abandon);
      this.#send(REQUEST, id, utf8(JSON.stringify(head)));
      for (let at = 0; at < content.length; at += PIECE_BYTES) {
        this.#send(BODY, id, content.subarray(at, at + PIECE_BYTES));
      }
      this.#send(END, id);
    });
  }

  #silence() {
    return this.#socket.readyState === WebSocket.CONNECTING ? UNREACHABLE : SILENT;
  }

  /** @param {() => Promise<void>} step */
  #inTurn(step) {
    this.#reading = this.#reading.then(() => (this.#isOver ? undefined : step())).catch(() => this.close(BROKEN));
  }

  /** @param {Keys} keys @param {{link: Bytes, name: string}} introduction */
  async #shakeHands({ machine, machineKey, own, shared }, { link, name }) {
    const prologue = join(utf8("purser-remote/1"), fromBase64url(machine), link);
    const ephemeral = await makeKeyPair();
    const { message, finish } = await initiate({ prologue, own, ephemeral, theirs: machineKey, payload: EMPTY });
    this.#readFrame = async (answer) => {
      const accepted = await finish(answer, shared).catch(() => null);
      if (!accepted) {
        const refusal = await finish(answer, await importSharedKey(new Uint8Array(32)));
        return this.close(parseJson(refusal.payload), true);
      }
      this.#sender = accepted.sender;
      this.#readFrame = async (frame) => this.#take(await accepted.receiver.decrypt(frame));
      this.#send(HELLO, 0, utf8(JSON.stringify({ name })));
    };
    this.#socket.send(join(link, message));
  }

  /** @param {Bytes} message */
  #take(message) {
    if (this.#isOver) return;
    const [type, payload] = [message[0], message.subarray(5)];
    const exchange = this.#exchanges.get(new DataView(message.buffer).getUint32(1));
    if (type === WELCOME) {
      this.isOpen = true;
      this.#listener.welcomed(parseJson(payload));
    } else if (type === REFUSED) this.close(parseJson(payload), true);
    else if (type === HEARTBEAT) this.#send(HEARTBEAT, 0);
    else if (type === ROSTER) this.#listener.rosterChanged?.(parseJson(payload));
    else if (type === RESPONSE) exchange?.begin(parseJson(payload));
    else if (type === BODY) exchange?.add(payload);
    else if (type === END) exchange?.end();
    else if (type === CANCEL) exchange?.fail(new TypeError("the machine's service cut its answer short"));
  }

  /** @param {number} type @param {number} id @param {Bytes} payload */
  #send(type, id, payload = EMPTY) {
    if (this.#isOver || !this.#sender) return;
    const start = Uint8Array.of(type, 0, 0, 0, 0);
    new DataView(start.buffer).setUint32(1, id);
    const sealed = this.#sender.encrypt(join(start, payload));
    this.#writing = this.#writing.then(async () => {
      const frame = await sealed;
      if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(frame);
    });
  }
}
