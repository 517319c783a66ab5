import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl


class Gateway:
    """An HTTP server that records what is posted to it."""

    def __init__(self, port=0, host="127.0.0.1"):
        self.requests = []
        self.answer = lambda path, body: (200, {})
        gateway = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                raw = self.headers.raw = self.rfile.read(int(self.headers["Content-Length"]))
                is_form = "form" in self.headers.get("Content-Type", "")
                body = dict(parse_qsl(raw.decode())) if is_form else json.loads(raw)
                status, answer, *headers = gateway.answer(self.path, body)
                if status == 200:
                    gateway.requests.append((self.path, body, self.headers))
                with suppress(ConnectionError):  # The caller may have given up.
                    self.send_response(status)
                    for header in headers:
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(json.dumps(answer).encode())

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer((host, port), Handler)
        self.port = self._server.server_port
        self.address = f"{host}:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def to(self, phone):
        """The texts of the SMS sent to this number."""
        return [body["message"] for path, body, _ in self.requests if path == f"/{phone[1:]}"]
