// What the console reads of the service's bodies and events. `GET /openapi.json` has them whole.

export type Status = "running" | "completed" | "interrupted" | "error";

export type AttachmentKind = "image" | "pdf" | "text" | "binary";

export interface Capability {
  kind: string;
  logged_in: boolean | null;
  models?: { id: string; name: string | null; description: string | null }[];
  attachments?: AttachmentKind[];
}

export interface Capabilities {
  agents: Capability[];
  max_attachment_bytes?: number;
}

export interface Attachment {
  name: string;
  media_type: string;
  /** In base64. */
  data: string;
}

export interface AttachmentLabel {
  name: string;
  bytes: number;
}

export interface Queued {
  turn_id: string;
  prompt: string;
  agent: string;
  cwd: string | null;
  model: string | null;
  permission_mode: string;
  attachments: AttachmentLabel[];
}

export interface Overview {
  session_id: string;
  status: Status;
  agent: string;
  title: string;
  cwd: string;
  created_at: string;
  updated_at: string;
}

export interface Listed extends Overview {
  has_pending_requests: boolean;
}

export interface Snapshot extends Overview {
  /** The contract does not ask for it. */
  last_event_id?: number;
  pending_requests: InputRequest[];
}

export interface Order {
  prompt: string;
  agent: string;
  session_id: string;
  permission_mode: string;
  cwd?: string;
  model?: string;
  attachments?: Attachment[];
  queue?: boolean;
  must_exist?: boolean;
  idempotency_key?: string;
}

export type Answers = Record<string, string | string[]>;

export interface Reply {
  decision?: "allow" | "deny";
  answers?: Answers;
  approval_key?: string;
}

export interface Question {
  question: string;
  header: string;
  options: { label: string; description: string }[];
  multi_select: boolean;
  required: boolean;
}

export interface Approval {
  type: string;
  title: string;
  network: string;
  real_money: boolean;
  summary: string;
  text: string;
  /** Absent from the events that an earlier release logged. */
  parts?: { name: string; size: string; replicas: number }[];
  costs: { label: string; value: string }[];
  fee_ceiling: string | null;
  credit: string | null;
  warnings: string[];
  risks: { name: string; message: string }[];
  choices: { label: string; title: string; description: string; destructive: boolean }[];
}

export interface PermissionRequest {
  request_id: string;
  kind: "permission";
  tool_name: string;
  tool_input: unknown;
}

export interface QuestionRequest {
  request_id: string;
  kind: "question";
  message?: string;
  questions: Question[];
  /** Only the service can set these two: an agent's questions never have them. */
  job_id?: string;
  approval?: Approval;
}

export type InputRequest = PermissionRequest | QuestionRequest;

/** How a request was closed. */
export type Closing =
  | { type: "input_request_responded"; request_id: string; decision: "allow" | "deny"; answers?: Answers }
  | { type: "input_request_expired"; request_id: string };

export interface JobFinished {
  type: "job_finished";
  job_id: string;
  status: string;
  message: string;
  links: string[];
  data: { action?: unknown; leaseUuid?: string } | null;
}

export interface FileEdit {
  type: "file_edit";
  path: string;
  moved_from?: string;
  change: "created" | "modified" | "deleted";
  diff: string | null;
}

export type Event = { timestamp: number } & (TurnEvent | { type: "between_turns"; event: TurnEvent });

type TurnEvent =
  | { type: "init"; agent: string }
  | { type: "thread_start"; cwd?: string; model: string | null; permission_mode: string }
  | { type: "user_prompt_submit"; prompt: string; attachments?: AttachmentLabel[] }
  | { type: "handover"; turns: number; omitted_turns: number }
  | { type: "text_delta"; text: string }
  | { type: "thinking"; thinking: string }
  | { type: "pre_tool_use"; tool_use_id: string; tool_name: string; tool_input: unknown }
  | FileEdit
  | { type: "post_tool_use"; tool_use_id: string; tool_response: string; is_error: boolean }
  | { type: "background_finished"; message: string; is_error: boolean }
  | ({ type: "input_request" } & InputRequest)
  | Closing
  | { type: "job_started"; job_id: string; title: string }
  | { type: "job_progress"; job_id: string; message: string }
  | JobFinished
  | { type: "retry"; message: string }
  | { type: "usage"; input_tokens: number; output_tokens: number }
  | { type: "notice"; message: string }
  | { type: "complete"; status: Status; reason?: string }
  | { type: "error"; code: string; message: string };
