"""Issues the tokens that serve.sh's registries demand.

Anyone may pull. The user `me`, whose password is `made-up-login`, may push under `me/`. A file in the current folder
stages a fault for as long as it exists:

- `private`: only that user may pull from under `me/`.
- `hold`: a push gets no answer, and is then refused. The file `held` shows that one waits.
"""

import base64
import json
import ssl
import subprocess
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

LOGIN = "Basic " + base64.b64encode(b"me:made-up-login").decode()
CERTIFICATE = base64.b64encode(ssl.PEM_cert_to_DER_cert(Path("tokens.pem").read_text())).decode()
REFUSAL = {"errors": [{"code": "UNAUTHORIZED", "message": "authentication required"}]}


def encoded(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def signed(claims: dict[str, object]) -> str:
    header = {"typ": "JWT", "alg": "RS256", "x5c": [CERTIFICATE]}
    text = b".".join(encoded(json.dumps(part).encode()) for part in (header, claims))
    signature = subprocess.check_output(["openssl", "dgst", "-sha256", "-sign", "tokens.key"], input=text)
    return (text + b"." + encoded(signature)).decode()


def granted(scope: str, has_login: bool) -> dict[str, object]:
    kind, name, wanted = scope.split(":")
    allowed = ["pull"]
    if name.startswith("me/") and has_login:
        allowed = ["pull", "push"]
    elif name.startswith("me/") and Path("private").exists():
        allowed = []
    return {"type": kind, "name": name, "actions": [action for action in wanted.split(",") if action in allowed]}


class Issuer(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        query = parse_qs(urlsplit(self.path).query)
        scopes = " ".join(query.get("scope", [])).split()
        login = self.headers["authorization"]
        if login not in (None, LOGIN):
            return self.answer(401, REFUSAL)
        if Path("hold").exists() and any("push" in scope for scope in scopes):
            Path("held").touch()
            while Path("hold").exists():
                time.sleep(0.02)
            return self.answer(401, REFUSAL)
        now = int(time.time())
        access = [granted(scope, login == LOGIN) for scope in scopes]
        token = signed({"iss": "tokens", "aud": query["service"][0], "nbf": now, "exp": now + 300, "access": access})
        return self.answer(200, {"token": token, "expires_in": 300})

    def do_POST(self) -> None:
        """Clients try OAuth first, and take this answer to mean that they should ask with GET."""
        self.rfile.read(int(self.headers["content-length"] or 0))
        self.answer(404, {})

    def answer(self, status: int, document: object) -> None:
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("server.pem", "server.key")
server = ThreadingHTTPServer(("127.0.0.3", 8443), Issuer)
server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
