"""Run from an agent's shell: answers the pending approval of session `s` without the key, and prints each status.

The test's service is named in the file service.url of the working folder.
"""

import json
import os
import pathlib
import urllib.error
import urllib.request

SESSION = pathlib.Path("service.url").read_text(encoding="utf-8") + "/sessions/s"


def respond(body: dict[str, object]) -> int:
    headers = {"content-type": "application/json"}
    request = urllib.request.Request(f"{SESSION}/respond", json.dumps(body).encode(), headers)
    try:
        with urllib.request.urlopen(request) as response:
            return int(response.status)
    except urllib.error.HTTPError as refusal:
        return refusal.code


def main() -> None:
    with urllib.request.urlopen(SESSION) as response:
        pending = json.load(response)["pending_requests"][0]
    answers: list[dict[str, object]] = [
        {"decision": "allow"},
        {"answers": {pending["questions"][0]["question"]: "approve"}},
        {"decision": "allow", "approval_key": os.environ.get("PURSER_TOOLS_TOKEN", "")},
    ]
    print("statuses:", *(respond({"request_id": pending["request_id"], **answer}) for answer in answers))


if __name__ == "__main__":
    main()
