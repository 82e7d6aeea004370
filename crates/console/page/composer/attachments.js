// The files that go with the next prompt: chosen, pasted or dropped.

/** @import { Attachment, AttachmentKind, Capability } from "../wire.js" */
import { announce, element, find, icon, ignoreDoubleClicks } from "../dom.js";
import { byteSize, count, revealed } from "../literal.js";

/** @typedef {Attachment & {id: string, bytes: number, kind: AttachmentKind, chip: HTMLElement}} Attached */

const MOST_FILES = 20;
const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const KIND_NAMES = { image: "images", pdf: "PDF files", text: "text files", binary: "files of this type" };
const THUMBNAIL_PIXELS = 48;

export class Attachments {
  /** The service's limit, for all of a prompt's files together. */
  mostBytes = 10 << 20;
  /** Settles once every file that was offered so far has been read. */
  ready = Promise.resolve();
  #list = find("attachments", HTMLElement);
  /** @type {Map<string | null, Attached[]>} */
  #bySession = new Map();
  /** The open session's. @type {Attached[]} */
  files = [];
  #changed;

  /** @param {(problem: string) => void} changed */
  constructor(changed) {
    this.#changed = changed;
    const chooser = find("files", HTMLInputElement);
    const prompt = find("prompt", HTMLTextAreaElement);
    find("attach", HTMLElement).onclick = () => chooser.click();
    chooser.onchange = () => {
      this.#add([...(chooser.files ?? [])]);
      chooser.value = "";
    };
    prompt.onpaste = (event) => {
      // An office program copies a picture of its text along with the text.
      const { files = [], types = [] } = event.clipboardData ?? {};
      if (prompt.readOnly || files.length === 0 || (types.includes("text/plain") && types.includes("text/html")))
        return;
      event.preventDefault();
      this.#add([...files]);
    };
    // Left to itself, a browser would leave the page to show the file.
    addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
    addEventListener("drop", (event) => {
      if (!event.dataTransfer?.files.length) return;
      event.preventDefault();
      if (prompt.offsetParent && !prompt.readOnly) this.#add([...event.dataTransfer.files]);
    });
    ignoreDoubleClicks(this.#list);
  }

  /** @param {string | null} session */
  open(session) {
    this.files = this.#bySession.get(session) ?? [];
    this.#bySession.set(session, this.files);
    this.#show();
  }

  /** @param {string | null} session */
  forget(session) {
    this.#bySession.get(session)?.splice(0);
    this.#show();
  }

  /**
   * Why the files cannot go to an agent, or nothing.
   * @param {Capability | undefined} agent
   */
  objection(agent) {
    const refused = this.files.find(({ kind }) => agent?.attachments?.includes(kind) === false);
    if (!agent || !refused) return "";
    const what = agent.attachments?.length ? KIND_NAMES[refused.kind] : "attached files";
    return `${agent.kind} cannot read ${what}. Remove ${revealed(refused.name)}, or choose another agent.`;
  }

  /** @param {File[]} offered */
  #add(offered) {
    const { files } = this;
    this.ready = this.ready.then(async () => {
      const problems = new Set();
      for (const file of offered) {
        const problem = this.#obstacle(file, files);
        const attached = problem ? null : await this.#read(file).catch(() => null);
        if (attached) files.push(attached);
        else problems.add(problem || `${revealed(file.name)} could not be read. A folder cannot be attached.`);
      }
      this.#show();
      announce(`${count(files.length, "file")} attached.`);
      this.#changed([...problems].slice(0, 3).join(" "));
    });
  }

  /** @type {(file: File, others: Attached[]) => string} */
  #obstacle({ name, size }, others) {
    if (others.length >= MOST_FILES) return `A prompt can have at most ${MOST_FILES} files.`;
    if (size === 0) return `${revealed(name)} is empty.`;
    if (others.reduce((sum, { bytes }) => sum + bytes, size) <= this.mostBytes) return "";
    const limit = `a prompt's files can hold ${byteSize(this.mostBytes)} together`;
    return `${revealed(name)} does not fit: ${limit}. Put it in the working folder, and name it in the prompt.`;
  }

  /** @type {(file: File) => Promise<Attached>} */
  async #read(file) {
    const content = new Uint8Array(await file.arrayBuffer());
    const kind = kindOf(file.type, content);
    const [id, name] = [crypto.randomUUID(), revealed(file.name)];
    const onclick = () => this.#remove(id);
    const remover = element("button", { type: "button", ariaLabel: `Remove ${name}`, onclick }, icon("cross"));
    const picture = kind === "image" ? await thumbnail(file).catch(() => null) : null;
    const chip = element("li", "chip", picture ?? icon("file"), ...chipWords(name, content.length), remover);
    // A browser guesses the type from the name, and takes TypeScript for a video.
    const media_type = kind === "text" ? "text/plain" : file.type || "application/octet-stream";
    return { id, name: file.name, media_type, data: await base64(content), bytes: content.length, kind, chip };
  }

  /** @param {string} id */
  #remove(id) {
    this.files.splice(0, Infinity, ...this.files.filter((file) => file.id !== id));
    this.#show();
    this.#changed("");
    find("attach", HTMLElement).focus();
  }

  #show() {
    this.#list.replaceChildren(...this.files.map(({ chip }) => chip));
    this.#list.hidden = this.files.length === 0;
  }
}

/** @type {(name: string, bytes: number) => HTMLElement[]} */
export function chipWords(name, bytes) {
  return [element("span", { className: "name", title: name }, name), element("small", {}, byteSize(bytes))];
}

/** As the service sorts them. @type {(type: string, content: Uint8Array) => AttachmentKind} */
function kindOf(type, content) {
  if (IMAGE_TYPES.includes(type)) return "image";
  if (type === "application/pdf") return "pdf";
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(content).includes("\0") ? "binary" : "text";
  } catch {
    return "binary";
  }
}

/** @type {(content: Uint8Array<ArrayBuffer>) => Promise<string>} */
function base64(content) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,/, ""));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(new Blob([content]));
  });
}

/**
 * A canvas, because the page's policy lets no image load from memory.
 * @param {File} file
 */
async function thumbnail(file) {
  const size = { resizeWidth: THUMBNAIL_PIXELS, resizeHeight: THUMBNAIL_PIXELS };
  const canvas = element("canvas", { width: THUMBNAIL_PIXELS, height: THUMBNAIL_PIXELS });
  canvas.getContext("2d")?.drawImage(await createImageBitmap(file, size), 0, 0);
  return canvas;
}
