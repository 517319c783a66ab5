import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: Any
    body: bytes

    @property
    def json(self):
        return json.loads(self.body or "{}")


class Outside:
    """A system on loopback. An answer is a status, a body and any headers.

    A subclass gives `answer`, `is_change`, what `connection` a head would type, the answers for a
    `refusal`, a `rate_limit` and a `success`, and `add`, `is_active` and `switch` for its users.
    """

    def __init__(self, host="127.0.0.1", tls=None):
        self.requests, self.interfere = [], lambda request: None
        self.lock, self.ended, outside = threading.RLock(), threading.Event(), self

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Request(self.command, self.path, self.headers, content)
                outside.requests.append(request)
                status, body, *headers = outside.interfere(request) or outside.answer(request)
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                with suppress(OSError):  # The caller may have given up.
                    self.send_response(status)
                    for header in [("Content-Type", "application/json"), *headers]:
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(body)

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = serve

            def log_message(self, *args):
                pass

        self._http = ThreadingHTTPServer((host, 0), Handler)
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.address = f"{host}:{self._http.server_port}"
        self.origin = f"{'https' if tls else 'http'}://{self.address}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.ended.set()
        self._http.shutdown()
        self._http.server_close()

    def add_all(self, emails):
        return list(map(self.add, emails))

    def hang(self, request):
        self.ended.wait()
        return 500, {}

    def on_changes(self, answer):
        self.interfere = lambda request: answer(request) if self.is_change(request) else None

    def behave(self):
        self.interfere = lambda request: None
