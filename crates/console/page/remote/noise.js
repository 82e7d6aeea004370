// The initiator's side of Noise_IKpsk2_25519_AESGCM_SHA256, on WebCrypto. The names are the specification's.

/** @import { Bytes } from "./remote.js" */
import { EMPTY, join, sha256, utf8 } from "./bytes.js";

/** It is as long as a hash, so it is the first hash as it stands. */
const PROTOCOL = "Noise_IKpsk2_25519_AESGCM_SHA256";
const { subtle } = crypto;

/** The private half cannot be exported: a script on this page could use it, but never take it away. */
export async function makeKeyPair() {
  return /** @type {CryptoKeyPair} */ (await subtle.generateKey("X25519", false, ["deriveBits"]));
}

/** @param {Bytes} bytes */
export function importSharedKey(bytes) {
  return subtle.importKey("raw", bytes, "HKDF", false, ["deriveBits"]);
}

/** One direction's key. Each call takes the next nonce at once, so calls may overlap. */
export class CipherState {
  #key;
  #nonce = 0n;

  /** @param {Bytes} key */
  constructor(key) {
    this.#key = subtle.importKey("raw", key, "AES-GCM", false, ["encrypt", "decrypt"]);
  }

  /** @type {(plain: Bytes, additionalData?: Bytes) => Promise<Bytes>} */
  encrypt = async (plain, additionalData = EMPTY) =>
    new Uint8Array(await subtle.encrypt(this.#next(additionalData), await this.#key, plain));

  /** @type {(sealed: Bytes, additionalData?: Bytes) => Promise<Bytes>} */
  decrypt = async (sealed, additionalData = EMPTY) =>
    new Uint8Array(await subtle.decrypt(this.#next(additionalData), await this.#key, sealed));

  /** @param {Bytes} additionalData */
  #next(additionalData) {
    const iv = new Uint8Array(12);
    new DataView(iv.buffer).setBigUint64(4, this.#nonce++);
    return { name: "AES-GCM", iv, additionalData };
  }
}

class SymmetricState {
  #chainingKey;
  /** @type {CipherState | null} */
  #cipher = null;

  /** @param {Bytes} chainingKey @param {Bytes} hash */
  constructor(chainingKey, hash) {
    this.#chainingKey = chainingKey;
    this.hash = hash;
  }

  /** The next message begins with a key, so the cipher need not be copied. */
  forNextMessage() {
    return new SymmetricState(this.#chainingKey, this.hash);
  }

  /** @param {Bytes} data */
  async mixHash(data) {
    this.hash = await sha256(join(this.hash, data));
  }

  /** @param {Bytes} material */
  async mixKey(material) {
    const [chainingKey, key] = await this.#derive(await importSharedKey(material));
    [this.#chainingKey, this.#cipher] = [chainingKey, new CipherState(key)];
  }

  /** @param {CryptoKey} sharedKey */
  async mixKeyAndHash(sharedKey) {
    const [chainingKey, hashed, key] = await this.#derive(sharedKey);
    [this.#chainingKey, this.#cipher] = [chainingKey, new CipherState(key)];
    await this.mixHash(hashed);
  }

  /** With a shared key in the pattern, an ephemeral key goes into both. @param {Bytes} publicKey */
  async mixEphemeral(publicKey) {
    await this.mixHash(publicKey);
    await this.mixKey(publicKey);
  }

  /** @param {CryptoKeyPair} own @param {Bytes} theirs */
  async mixAgreement(own, theirs) {
    const algorithm = { name: "X25519", public: await subtle.importKey("raw", theirs, "X25519", true, []) };
    await this.mixKey(new Uint8Array(await subtle.deriveBits(algorithm, own.privateKey, 256)));
  }

  /** @param {Bytes} plain */
  async encryptAndHash(plain) {
    const sealed = await this.#keyed().encrypt(plain, this.hash);
    await this.mixHash(sealed);
    return sealed;
  }

  /** @param {Bytes} sealed */
  async decryptAndHash(sealed) {
    const plain = await this.#keyed().decrypt(sealed, this.hash);
    await this.mixHash(sealed);
    return plain;
  }

  async split() {
    const [sending, receiving] = await this.#derive(await importSharedKey(EMPTY));
    return { sender: new CipherState(sending), receiver: new CipherState(receiving) };
  }

  #keyed() {
    if (!this.#cipher) throw new Error("the handshake has no key yet");
    return this.#cipher;
  }

  /**
   * Noise's HKDF is the standard one, with the chaining key as its salt and no info.
   * @param {CryptoKey} material
   * @returns {Promise<[Bytes, Bytes, Bytes]>}
   */
  async #derive(material) {
    const algorithm = { name: "HKDF", hash: "SHA-256", salt: this.#chainingKey, info: EMPTY };
    const bytes = new Uint8Array(await subtle.deriveBits(algorithm, material, 3 * 256));
    return [bytes.slice(0, 32), bytes.slice(32, 64), bytes.slice(64)];
  }
}

/**
 * Gives the first message, and the function that reads the second. That rejects if the message is not authentic
 * under the shared key, and can then be called with another.
 * @param {{prologue: Bytes, own: CryptoKeyPair, ephemeral: CryptoKeyPair, theirs: Bytes, payload: Bytes}} inputs
 */
export async function initiate({ prologue, own, ephemeral, theirs, payload }) {
  /** @param {CryptoKeyPair} pair */
  const publicKeyOf = async (pair) => new Uint8Array(await subtle.exportKey("raw", pair.publicKey));
  const first = new SymmetricState(utf8(PROTOCOL), utf8(PROTOCOL));
  await first.mixHash(prologue);
  await first.mixHash(theirs);

  // -> e, es, s, ss
  const ephemeralKey = await publicKeyOf(ephemeral);
  await first.mixEphemeral(ephemeralKey);
  await first.mixAgreement(ephemeral, theirs);
  const sealedKey = await first.encryptAndHash(await publicKeyOf(own));
  await first.mixAgreement(own, theirs);
  const message = join(ephemeralKey, sealedKey, await first.encryptAndHash(payload));

  /** <- e, ee, se, psk @param {Bytes} answer @param {CryptoKey} sharedKey */
  async function finish(answer, sharedKey) {
    const second = first.forNextMessage();
    const theirEphemeral = answer.slice(0, 32);
    await second.mixEphemeral(theirEphemeral);
    await second.mixAgreement(ephemeral, theirEphemeral);
    await second.mixAgreement(own, theirEphemeral);
    await second.mixKeyAndHash(sharedKey);
    const payload = await second.decryptAndHash(answer.slice(32));
    return { payload, hash: second.hash, ...(await second.split()) };
  }
  return { message, finish };
}
