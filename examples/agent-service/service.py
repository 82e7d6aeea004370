"""The Agent Service contract in the standard library, with a toy agent that repeats its prompt.

    python3 service.py
    purser conform http://127.0.0.1:8790

Needs Python 3.10. Replace `echo_agent` with your own. Sessions live in memory.
The contract is docs/reference/agent-contract.md.
"""

from __future__ import annotations

import json
import os
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit

Json = dict[str, Any]
LOOPBACK = ("127.0.0.1", "localhost")
MAX_BODY_BYTES = 1 << 20


def echo_agent(session: Session, prompt: str) -> None:
    if prompt.startswith("Run ") and not session.permit("echo", {"text": prompt}):
        prompt = "Very well."
    for word in prompt.split():
        time.sleep(0.1)
        if session.interrupted:
            return
        session.emit("text_delta", text=word + " ")


class Refusal(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        self.status, self.body = status, {"error": {"code": code, "message": message}}


class Session:
    """`changed` guards every field, and wakes whoever waits for one."""

    def __init__(self, session_id: str) -> None:
        self.id, self.turn_id, self.status = session_id, "", "completed"
        self.events: list[Json] = []
        self.pending: dict[str, Json] = {}
        self.decisions: dict[str, str] = {}
        self.interrupted = False
        self.changed = threading.Condition()

    def emit(self, event_type: str, **fields: Any) -> None:
        with self.changed:
            envelope = {"type": event_type, "session_id": self.id, "turn_id": self.turn_id, "timestamp": time.time()}
            self.events.append(envelope | fields)
            self.changed.notify_all()

    def permit(self, tool_name: str, tool_input: Json) -> bool:
        request_id = str(uuid.uuid4())
        request = {"request_id": request_id, "kind": "permission", "tool_name": tool_name, "tool_input": tool_input}
        with self.changed:
            self.pending[request_id] = request
            self.emit("input_request", **request)
            self.changed.wait_for(lambda: request_id in self.decisions or self.interrupted)
            if request_id not in self.decisions:
                del self.pending[request_id]
                self.emit("input_request_expired", request_id=request_id)
            return self.decisions.pop(request_id, "deny") == "allow"

    def run(self, prompt: str) -> None:
        began, failure = len(self.events), None
        try:
            echo_agent(self, prompt)
        except Exception as error:  # noqa: BLE001 - a turn must end, whatever its agent does
            failure = repr(error)
        with self.changed:
            self.status = status = "interrupted" if self.interrupted else "error" if failure else "completed"
            self.emit("thread_end", status=status)
            if status == "error":
                self.emit("error", code="AGENT_FAILED", message=failure, error=failure)
            else:
                self.emit("complete", status=status, result="".join(it.get("text", "") for it in self.events[began:]))

    def snapshot(self) -> Json:
        with self.changed:
            return {"session_id": self.id, "status": self.status, "pending_requests": list(self.pending.values())}


SESSIONS: dict[str, Session] = {}


def execute(body: Json) -> Json:
    prompt, session_id = body.get("prompt"), body.get("session_id") or str(uuid.uuid4())
    if not (isinstance(prompt, str) and prompt.strip() and isinstance(session_id, str)):
        raise Refusal(400, "INVALID_REQUEST", "`prompt` must be text, and so must `session_id`")
    if body.get("agent") != "echo":
        raise Refusal(400, "UNKNOWN_AGENT", "the only agent is `echo`")
    session = SESSIONS.setdefault(session_id, Session(session_id))
    with session.changed:
        if session.status == "running":
            raise Refusal(409, "SESSION_ALREADY_RUNNING", "this session is in a turn")
        session.turn_id, session.status, session.interrupted = str(uuid.uuid4()), "running", False
        session.emit("init", agent="echo", agent_session_id=session_id)
        session.emit("thread_start", agent="echo")
        session.emit("user_prompt_submit", prompt=prompt)
        threading.Thread(target=session.run, args=(prompt,), daemon=True).start()
        return {"session_id": session_id, "turn_id": session.turn_id}


def respond(session: Session, body: Json) -> Json:
    request_id, decision = str(body.get("request_id")), body.get("decision")
    with session.changed:
        if request_id not in session.pending or session.interrupted:
            raise Refusal(409, "REQUEST_NOT_PENDING", "that request is not waiting for an answer")
        if decision not in ("allow", "deny"):
            raise Refusal(400, "INVALID_REQUEST", "`decision` must be allow or deny")
        del session.pending[request_id]
        session.decisions[request_id] = decision
        session.emit("input_request_responded", request_id=request_id, decision=decision)
    return {"delivered": True, "request_id": request_id}


def interrupt(session: Session) -> Json:
    with session.changed:
        if session.status != "running":
            raise Refusal(409, "SESSION_NOT_RUNNING", "this session has no turn to interrupt")
        turn_id = session.turn_id
        session.interrupted = True
        session.changed.notify_all()
        session.changed.wait_for(lambda: session.status != "running" or session.turn_id != turn_id)
        return session.snapshot()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        try:
            self.check_source()
            self.route()
        except Refusal as refusal:
            self.reply(refusal.status, refusal.body)
        except ConnectionError:
            pass  # The client has gone, and can resume from the last id that it saw.

    do_POST = do_DELETE = do_GET

    def check_source(self) -> None:
        host, origin = self.headers.get("Host", ""), self.headers.get("Origin")
        if host.partition(":")[0] not in LOOPBACK or origin not in (None, f"http://{host}"):
            raise Refusal(403, "FORBIDDEN", "web pages cannot use this service")

    def route(self) -> None:
        match self.command, [unquote(part) for part in urlsplit(self.path).path.split("/")[1:]]:
            case "GET", ["capabilities"]:
                self.reply(200, {"agents": [{"kind": "echo", "version": "1.0"}]})
            case "POST", ["execute"]:
                self.reply(202, execute(self.body()))
            case _, ["sessions", session_id, *_] if session_id not in SESSIONS:
                raise Refusal(404, "SESSION_NOT_FOUND", "there is no such session")
            case "GET", ["sessions", session_id]:
                self.reply(200, SESSIONS[session_id].snapshot())
            case "GET", ["sessions", session_id, "stream"]:
                session, after = SESSIONS[session_id], self.headers.get("Last-Event-ID") or "0"
                if not after.isdecimal() or len(after) > 18 or int(after) > len(session.events):
                    raise Refusal(400, "INVALID_EVENT_ID", "this session has no such event")
                self.stream(session, int(after))
            case "POST", ["sessions", session_id, "respond"]:
                self.reply(200, respond(SESSIONS[session_id], self.body()))
            case "POST", ["sessions", session_id, "interrupt"]:
                self.reply(200, interrupt(SESSIONS[session_id]))
            case _:
                raise Refusal(404, "ROUTE_NOT_FOUND", "there is no such route")

    def stream(self, session: Session, sent: int) -> None:
        self.begin(200, "text/event-stream")
        running = True
        while running:
            with session.changed:
                if len(session.events) == sent and session.status == "running":
                    session.changed.wait(15)
                events, running = session.events[sent:], session.status == "running"
            if not events:
                self.wfile.write(b": heartbeat\n\n")
            for event in events:
                sent += 1
                self.wfile.write(f"id: {sent}\nevent: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def body(self) -> Json:
        if self.headers.get_content_type() != "application/json":
            raise Refusal(415, "UNSUPPORTED_MEDIA_TYPE", "send the body as application/json")
        try:
            length = int(self.headers.get("Content-Length", "0"))
            if not 0 <= length <= MAX_BODY_BYTES:
                raise Refusal(413, "BODY_TOO_LARGE", f"the limit is {MAX_BODY_BYTES} bytes")
            body = json.loads(self.rfile.read(length))
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            raise Refusal(400, "INVALID_REQUEST", "the body must be a JSON object")
        return body

    def begin(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def reply(self, status: int, body: Json) -> None:
        self.begin(status, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Stays quiet."""


def serve(handler: type[Handler]) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("MANIFOLDONE_AGENT_SERVICE_PORT", "8790"))), handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    serve(Handler)
