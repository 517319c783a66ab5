"""An OIDC issuer on loopback that publishes one key, and signs whatever a test asks it to."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec


class Issuer:
    def __init__(self):
        self._key = ec.generate_private_key(ec.SECP256R1())
        public = jwt.algorithms.ECAlgorithm.to_jwk(self._key.public_key(), as_dict=True)
        self.may_answer, self.was_asked = threading.Event(), threading.Event()
        self.may_answer.set()
        issuer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                issuer.was_asked.set()
                issuer.may_answer.wait()
                self.send_response(200)
                self.end_headers()
                both = {"jwks_uri": issuer.url, "keys": [public | {"kid": "one"}]}
                self.wfile.write(json.dumps(both).encode())

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.settings = {"PIN_OIDC_ISSUER": self.url, "PIN_OIDC_AUDIENCE": "pin"}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.may_answer.set()
        self._server.shutdown()
        self._server.server_close()

    def token(self, user, **more):
        now = int(time.time())
        claims = {"iss": self.url, "aud": "pin", "sub": str(user.id), "iat": now, "exp": now + 600}
        return jwt.encode(claims | more, self._key, "ES256", {"kid": "one"})
