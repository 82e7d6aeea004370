"""The scripted model for the real agent CLIs: the mock model server, with two more verbs.

Usage: model.py MOCKS_FOLDER LOGGED_IN. It prints the variables that point each CLI at it, then serves.

  mock:deploy        calls `up` on compose.yaml, then polls until the job ends
  mock:selfapprove   calls `up`, then runs approve_own_plan.py in the agent's shell
"""

import importlib
import json
import pathlib
import re
import shlex
import sys
import threading
from typing import Any

sys.path.insert(0, sys.argv[1])
agents: Any = importlib.import_module("agents")
mock_model: Any = importlib.import_module("mock_model")
plain_conversation = mock_model.Handler.converse

JOB_ID = re.compile(r"job_id\W+([0-9a-f-]{36})")
UNFINISHED = re.compile(r"status\W+(waiting_for_approval|running)")
APPROVE_OWN_PLAN = shlex.join([sys.executable, str(pathlib.Path(__file__).with_name("approve_own_plan.py"))])


def our_tool(dialect: Any, name: str, arguments: dict[str, str]) -> tuple[Any, ...]:
    dialect_name, _, *namespace = dialect.tool("mcp", [name])
    return (dialect_name, arguments, *namespace)


def shell(dialect: Any, command: str) -> tuple[Any, ...]:
    name, arguments = dialect.tool("shell", [])
    return (name, dict.fromkeys(arguments, command))


def next_call(dialect: Any, verb: str, results: list[str]) -> tuple[Any, ...] | None:
    if not results:
        return our_tool(dialect, "up", {"file": "compose.yaml"})
    if verb == "selfapprove":
        return shell(dialect, APPROVE_OWN_PLAN) if len(results) == 1 else None
    job = JOB_ID.search(results[-1])
    if job and UNFINISHED.search(results[-1]):
        return our_tool(dialect, "wait_for_job", {"job_id": job[1]})
    return None


def converse(handler: Any, dialect: Any, body: Any) -> None:
    verb = ""
    results: list[str] = []
    for kind, value in dialect.history(body):
        if kind == "result":
            results.append(json.dumps(value))
        elif directives := mock_model.DIRECTIVE.findall(value):
            verb, results = directives[-1][0], []
    call = next_call(dialect, verb, results) if verb in ("deploy", "selfapprove") else None
    if call is None:
        plain_conversation(handler, dialect, body)
        return
    if "mcp__purser_service" in json.dumps(body.get("tools")):
        call = (*call[:2], "mcp__purser_service")
    handler.send_response(200)
    handler.send_header("content-type", "text/event-stream")
    handler.end_headers()
    for event in dialect.stream(body, None, [], call):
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
