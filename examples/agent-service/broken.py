"""`service.py` with two common faults put in, to show `purser conform` failing. Do not build on it.

Run `python3 broken.py`, then `purser conform http://127.0.0.1:8790`.
"""

from service import Handler, Session, serve


class BrokenHandler(Handler):
    def check_source(self) -> None:
        """Lets any web page in."""

    def stream(self, session: Session, sent: int) -> None:
        """Ignores Last-Event-ID, so a client that reconnects sees everything twice."""
        super().stream(session, 0)


if __name__ == "__main__":
    serve(BrokenHandler)
