"""The tutorial's app: a POST adds a line to the guestbook, and every request shows it."""

import signal
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BOOK = Path("/data/guestbook.txt")
LONGEST_ENTRY = 1000


class Guestbook(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(b"Guestbook\n" + BOOK.read_bytes())

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > LONGEST_ENTRY:
            self.send_error(400, f"An entry has at most {LONGEST_ENTRY} bytes")
            return
        with BOOK.open("ab") as book:
            book.write(b"- " + self.rfile.read(int(length)) + b"\n")
        self.do_GET()


# A container's first process ignores SIGTERM unless it asks for it.
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
BOOK.touch()
ThreadingHTTPServer(("", 8000), Guestbook).serve_forever()
