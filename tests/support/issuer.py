"""An OIDC issuer on loopback that publishes one key, and signs whatever a test asks it to."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

import jwt
from cryptography.hazmat.primitives.asymmetric import ec


class Issuer:
    def __init__(self, tls=None):
        self._key = ec.generate_private_key(ec.SECP256R1())
        public = jwt.algorithms.ECAlgorithm.to_jwk(self._key.public_key(), as_dict=True)
        self.may_answer, self.was_asked = threading.Event(), threading.Event()
        self.may_answer.set()
        issuer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                issuer.was_asked.set()
                issuer.may_answer.wait()
                self.rfile.read(int(self.headers.get("Content-Length", 0)))
                name = self.path.rpartition("/")[2]
                self.send_response(302 if name == "moved" else 200)
                self.send_header("Location", "keys")
                self.end_headers()
                self.wfile.write(json.dumps(issuer.documents.get(name)).encode())

            do_POST = do_GET

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        # Its own path, since PIN remembers an issuer, and a port may be used again.
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self._server.server_port}/{uuid4()}/"
        self.settings = {"PIN_OIDC_ISSUER": self.url, "PIN_OIDC_AUDIENCE": "pin"}
        self.documents = {
            "openid-configuration": {
                "issuer": self.url,
                "jwks_uri": f"{self.url}moved",
                "id_token_signing_alg_values_supported": ["ES256"],
                "end_session_endpoint": f"{self.url}out?tenant=1",
                **{f"{n}_endpoint": self.url + n for n in ("authorization", "token", "userinfo")},
            },
            "keys": {"keys": [public | {"kid": "one"}]},
            "userinfo": {},
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.may_answer.set()
        self._server.shutdown()
        self._server.server_close()

    def claims(self, user=None, **more):
        now = int(time.time())
        about = {"iss": self.url, "aud": "pin", "sub": str(user.id) if user else "someone"}
        return about | {"iat": now, "exp": now + 600} | more

    def token(self, user=None, header=None, **more):
        header = {"kid": "one", **(header or {})}
        return jwt.encode(self.claims(user, **more), self._key, "ES256", header)

    def sign_in(self, client, redirect, user=None, **more):
        """Answers a redirect to the issuer as if the person had signed in, and follows it back."""
        asked = dict(parse_qsl(urlsplit(redirect["Location"]).query))
        id_token = self.token(user, aud=asked["client_id"], nonce=asked["nonce"], **more)
        self.documents["token"] = {
            "access_token": "x",
            "token_type": "Bearer",
            "id_token": id_token,
        }
        return client.get("/oidc/callback", {"state": asked["state"], "code": "1"})
