"""An OpenID Connect provider on loopback, which checks what a real one does and can be told to lie."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey, KeySet

CLIENT, SECRET = "firelane", "client-secret"


class IdentityProvider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = ECKey.generate_key("P-256", auto_kid=True)
        self.codes = {}
        self.userinfo = {}
        self.visitor = None
        """The address of whoever comes in a browser."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def authorize(self, url, sign=None, **claims):
        """Where the browser goes once someone with these claims has signed in at `url`."""
        assert url.startswith(f"{self.url}/authorize?")
        asked = dict(parse_qsl(urlsplit(url).query))
        assert (asked["response_type"], asked["code_challenge_method"]) == ("code", "S256")
        assert asked["client_id"] == CLIENT and "openid" in asked["scope"].split()
        usual = {"iss": self.url, "aud": CLIENT, "nonce": asked["nonce"], "exp": int(time.time()) + 60}
        usual |= {"sub": claims.get("email"), "email_verified": True}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        token = sign(claims) if sign else jwt.encode({"alg": "ES256", "kid": self.key.kid}, claims, self.key)
        self.codes[code := secrets.token_urlsafe()] = asked, token
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = self.server.url
        if self.path.startswith("/authorize?"):
            self.send_response(303)
            self.send_header("location", self.server.authorize(url + self.path, email=self.server.visitor))
            self.end_headers()
            return
        paths = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
        endpoints = {
            key: f"{url}/{path}" for key, path in (paths | {"userinfo_endpoint": "userinfo"}).items()
        }
        documents = {
            "/.well-known/openid-configuration": {"issuer": url, **endpoints},
            "/keys": KeySet([self.server.key]).as_dict(private=False),
            "/userinfo": self.server.userinfo,
        }
        self._answer(200, documents[self.path])

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
        asked, token = self.server.codes.pop(form["code"], ({}, None))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        client = base64.b64decode(self.headers["authorization"].removeprefix("Basic ")).decode()
        wanted = asked.get("code_challenge"), asked.get("redirect_uri"), f"{CLIENT}:{SECRET}"
        if (proof.decode(), form["redirect_uri"], client) == wanted:
            self._answer(200, {"id_token": token, "access_token": "access", "token_type": "Bearer"})
        else:
            self._answer(400, {"error": "invalid_grant"})

    def _answer(self, status, document):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass
