// What shows the service that a person approved: the approval key, unless the page was given another way.

/** @import { QuestionRequest } from "../wire.js" */
import { recall } from "../tab.js";

/** @type {((request: QuestionRequest) => Promise<object>) | null} */
let otherProof = null;

/** @param {(request: QuestionRequest) => Promise<object>} prove Gives the fields to add to an approving answer. */
export function useProof(prove) {
  otherProof = prove;
}

/** @type {(request: QuestionRequest) => Promise<object>} */
let besideKey = async () => ({});

/** @param {typeof besideKey} prove Gives fields that go with the approval key. */
export function addToKey(prove) {
  besideKey = prove;
}

export function usesKey() {
  return otherProof === null;
}

/** @param {QuestionRequest} request */
export async function proofOfApproval(request) {
  return otherProof ? otherProof(request) : { approval_key: recall("key"), ...(await besideKey(request)) };
}
