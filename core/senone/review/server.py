"""The review page's server. It listens on loopback, and answers only to its own page.

The page's address holds a secret after its #, which a browser sends nowhere. The page puts it in a
header, which no other site can add to a request without leave.
"""

import json
import secrets
from dataclasses import asdict
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from socketserver import TCPServer
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError

from senone.errors import SenoneError

from .queue import ReviewQueue

LOOPBACK, OWN_NAMES = "127.0.0.1", ("127.0.0.1", "localhost", "::1")
PAGES = {
    "/": ("index.html", "text/html"),
    "/review.js": ("review.js", "text/javascript"),
    "/review.css": ("review.css", "text/css"),
}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self';"
    " connect-src 'self'; media-src blob:; img-src data:; frame-ancestors 'none';"
    " form-action 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
MOST_BYTES = 1 << 20
Number = Annotated[int, Field(ge=0, lt=2**63)]


class Message(BaseModel):
    reviewer: str = Field(max_length=100)
    item: Number = 0
    text: str | None = None
    replaces: Number | None = None
    passed: tuple[Number, ...] = ()


class ReviewServer(ThreadingHTTPServer):
    def __init__(self, queue: ReviewQueue, port: int = 0) -> None:
        self.queue, self.secret = queue, secrets.token_urlsafe(24)
        super().__init__((LOOPBACK, port), _Handler)

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # The usual one also asks DNS for this machine's name.
        self.server_port = self.server_address[1]

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.server_port}/#{self.secret}"


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 30

    def do_GET(self) -> None:
        if not self._is_local():
            self._refuse(HTTPStatus.FORBIDDEN, "Open the address that senone review printed.")
        elif page := PAGES.get(self.path):
            content = (files(__package__) / "page" / page[0]).read_bytes()
            self._send(content, f"{page[1]}; charset=utf-8")
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")

    def do_POST(self) -> None:
        given, length = self.headers.get("X-Secret", ""), self.headers.get("Content-Length", "")
        knows = secrets.compare_digest(given.encode(), self.server.secret.encode())
        if not (knows and self._is_local()):
            self._refuse(HTTPStatus.FORBIDDEN, "Open the address that senone review last printed.")
        elif not (length.isdecimal() and int(length[:10]) <= MOST_BYTES):
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "This request is too long.")
        else:
            try:
                self._act(Message.model_validate_json(self.rfile.read(int(length))))
            except ValidationError:
                self._refuse(HTTPStatus.BAD_REQUEST, "This request makes no sense.")
            except SenoneError as error:
                self._refuse(HTTPStatus.BAD_REQUEST, error.problems[0].message)

    def _act(self, message: Message) -> None:
        queue, reply = self.server.queue, dict[str, Any]()
        if self.path == "/audio":
            return self._send(queue.flac(message.item), "audio/flac")
        if self.path == "/answer" and "text" in message.model_fields_set:
            given = message.item, message.text, message.reviewer, message.replaces
            reply["stands"] = queue.answer(*given)
        elif self.path not in ("/item", "/next"):
            return self._refuse(HTTPStatus.NOT_FOUND, "There is no such action.")
        is_next = self.path == "/next"
        item = queue.take(message.reviewer, message.passed) if is_next else queue.item(message.item)
        reply["done"], reply["total"] = queue.counts()
        self._send(json.dumps(reply | {"item": item and asdict(item)}).encode(), "application/json")

    def _is_local(self) -> bool:
        """Another site may point its own name at loopback. Any port will do, for SSH's tunnels."""
        host = self.headers.get("Host", "")
        try:
            is_own = urlsplit(f"//{host}").hostname in OWN_NAMES
        except ValueError:
            return False
        return is_own and self.headers.get("Origin", f"http://{host}") == f"http://{host}"

    def _refuse(self, status: HTTPStatus, why: str) -> None:
        self._send(why.encode(errors="replace"), "text/plain; charset=utf-8", status)

    def _send(self, content: bytes, kind: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_response(status)
        for name, value in (
            HEADERS | {"Content-Type": kind, "Content-Length": len(content)}
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        pass
