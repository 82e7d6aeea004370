"""The scripted model for the real agent CLIs: the mock model server, with more verbs.

Usage: model.py MOCKS_FOLDER LOGGED_IN. It prints the variables that point each CLI at it, then serves.

  mock:deploy        calls `up` on compose.yaml, then polls until the job ends
  mock:selfapprove   calls `up`, then runs approve_own_plan.py in the agent's shell
  mock:delegate      starts a subagent whose prompt is mock:shell, and replies without waiting for it
  mock:entrust       the same for codex's default model, whose tools for subagents differ
  mock:await         claude only: waits for a subagent whose prompt is mock:change
  mock:server        starts a ten-minute command in the background
  mock:later         starts a command in the background that ends once the file `go` exists
  mock:change        changes a.txt, and creates b.txt
  mock:look          says which of the tests' attachments it was sent
  mock:model         says which model it was asked for
  mock:emoji         an emoji, cut between the halves of its surrogate pair
  mock:twice         codex only: two messages
"""

import importlib
import json
import pathlib
import re
import shlex
import sys
import threading
from collections.abc import Iterator
from typing import Any

sys.path.insert(0, sys.argv[1])
agents: Any = importlib.import_module("agents")
mock_model: Any = importlib.import_module("mock_model")
plain_conversation = mock_model.Handler.converse

JOB_ID = re.compile(r"job_id\W+([0-9a-f-]{36})")
UNFINISHED = re.compile(r"status\W+(waiting_for_approval|running)")
# How each of the tests' attachments begins in a request.
ATTACHMENTS = {"image": "iVBORw0KGgo", "pdf": "JVBERi0x", "text": "The secret word"}
APPROVE_OWN_PLAN = shlex.join([sys.executable, str(pathlib.Path(__file__).with_name("approve_own_plan.py"))])


def our_tool(dialect: Any, name: str, arguments: dict[str, str]) -> tuple[Any, ...]:
    dialect_name, _, *namespace = dialect.tool("mcp", [name])
    return (dialect_name, arguments, *namespace)


def shell(dialect: Any, command: str) -> tuple[Any, ...]:
    name, arguments = dialect.tool("shell", [])
    return (name, dict.fromkeys(arguments, command))


def background(dialect: Any, command: str) -> tuple[Any, ...]:
    name, arguments = shell(dialect, command)
    option = {
        # Claude quotes the description when it tells its model that the command has ended.
        "Anthropic": {"run_in_background": True, "description": "mock:shell"},
        "Responses": {"yield_time_ms": 300},
        "Gemini": {"is_background": True},
    }
    return (name, arguments | option[dialect.__name__])


def changes(dialect: Any) -> list[tuple[Any, ...]]:
    edit = {"file_path": "a.txt", "old_string": "two", "new_string": "2"}
    write = {"file_path": "b.txt", "content": "new\n"}
    if dialect is mock_model.Anthropic:
        return [("Read", {"file_path": "a.txt"}), ("Edit", edit), ("Write", write)]
    if dialect is mock_model.Gemini:
        return [("replace", edit | {"instruction": "Use a digit."}), ("write_file", write)]
    patch = "*** Update File: a.txt\n@@\n-two\n+2\n*** Add File: b.txt\n+new"
    return [shell(dialect, f"apply_patch <<'END'\n*** Begin Patch\n{patch}\n*** End Patch\nEND")]


def scripted_calls(dialect: Any, verb: str) -> list[tuple[Any, ...]]:
    helper = {"description": "helper", "subagent_type": "general-purpose"}
    subagent: dict[str, tuple[Any, ...]] = {
        "Anthropic": ("Agent", helper | {"prompt": "mock:shell"}),
        "Responses": ("spawn_agent", {"message": "mock:shell"}, "multi_agent_v1"),
        "Gemini": ("invoke_agent", {"agent_name": "generalist", "prompt": "mock:shell"}),
    }
    entrusted = {"message": "mock:shell", "task_name": "helper", "fork_turns": "none"}
    scripts: dict[str, list[tuple[Any, ...]]] = {
        "selfapprove": [our_tool(dialect, "up", {"file": "compose.yaml"}), shell(dialect, APPROVE_OWN_PLAN)],
        "delegate": [subagent[dialect.__name__]],
        "entrust": [("spawn_agent", entrusted, "collaboration")],
        "await": [("Agent", helper | {"prompt": "mock:change", "run_in_background": False})],
        "server": [background(dialect, "sleep 600")],
        "later": [background(dialect, "sh later.sh")],
        "change": changes(dialect),
    }
    return scripts.get(verb, [])


def next_call(dialect: Any, verb: str, results: list[str]) -> tuple[Any, ...] | None:
    if verb != "deploy":
        return next(iter(scripted_calls(dialect, verb)[len(results) :]), None)
    if not results:
        return our_tool(dialect, "up", {"file": "compose.yaml"})
    job = JOB_ID.search(results[-1])
    if job and UNFINISHED.search(results[-1]):
        return our_tool(dialect, "wait_for_job", {"job_id": job[1]})
    return None


def history(dialect: Any, body: Any) -> Iterator[tuple[str, Any]]:
    # Under its default model, codex gives a subagent its task as a message from another agent.
    for item in body.get("input", []):
        if item.get("type") == "agent_message":
            item.update(role="user", content=[{"text": json.dumps(item["content"])}])
    yield from dialect.history(body)


def reply(dialect: Any, verb: str, body: Any, path: str) -> list[Any] | None:
    if verb == "look":
        seen = [name for name, start in ATTACHMENTS.items() if start in json.dumps(body)]
        return list(dialect.stream(body, None, ["Saw: " + ",".join(seen)], None))
    if verb == "model":
        return list(dialect.stream(body, None, [body.get("model", path)], None))
    if verb == "emoji":
        return list(dialect.stream(body, None, ["a\ud83d", "\ude00b"], None))
    if verb == "twice":
        first, second = (list(dialect.stream(body, None, [text], None)) for text in ("One.", "Two."))
        return first[:-1] + second[1:]
    return None


def converse(handler: Any, dialect: Any, body: Any) -> None:
    verb = ""
    results: list[str] = []
    for kind, value in history(dialect, body):
        if kind == "result":
            results.append(json.dumps(value))
        elif directives := mock_model.DIRECTIVE.findall(value):
            verb, results = directives[-1][0], []
    call = next_call(dialect, verb, results)
    if call and call[2:] == ("mcp__purser",) and "mcp__purser_service" in json.dumps(body.get("tools")):
        call = (*call[:2], "mcp__purser_service")
    events = dialect.stream(body, None, [], call) if call else reply(dialect, verb, body, handler.path)
    if events is None or (dialect is mock_model.Anthropic and not body.get("stream")):
        plain_conversation(handler, dialect, body)
        return
    handler.send_response(200)
    handler.send_header("content-type", "text/event-stream")
    handler.end_headers()
    for event in events:
        name = f"event: {event['type']}\n" if dialect.named_events else ""
        handler.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())


def main() -> None:
    mock_model.Handler.converse = converse
    url = mock_model.serve()
    variables: dict[str, str] = {}
    for kind in agents.KINDS.values():
        variables.update(kind.prepare(pathlib.Path.home(), url, sys.argv[2] == "true"))
    print(json.dumps(variables), flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main()
