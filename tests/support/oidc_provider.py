"""OpenID providers on loopback: npm's oidc-provider, and a scripted one that commits faults."""

import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import ECKey

from bootstrap.checks import OIDC_PROVIDER

CLIENT_ID, CLIENT_SECRET = "hearth", "s3cret:+%2F"


class OidcProvider:
    """It signs in whoever `claims` describes, with `userinfo` kept out of their ID token."""

    def __init__(self, client_auth="client_secret_basic"):
        if not (OIDC_PROVIDER / "node_modules").exists():
            pytest.skip("oidc-provider is not installed. ./run test installs it.")
        self._arguments = [client_auth, CLIENT_ID, CLIENT_SECRET]
        self.claims, self.userinfo = {}, {}

    def __enter__(self):
        command = ["node", OIDC_PROVIDER / "provider.mjs", *self._arguments]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, text=True, **pipes)
        self.issuer = next(line.strip() for line in self._process.stdout if line.startswith("http"))
        self._browser = httpx.Client(base_url=self.issuer, trust_env=False)
        return self

    def visit(self, url, *, consents=True):
        """The address to which it sends the browser back."""
        person = {"id_token": self.claims, "userinfo": self.userinfo} if consents else False
        self._browser.cookies.clear()
        page = self._browser.get(url).headers["Location"]
        onward = self._browser.post(page, json=person).headers["Location"]
        return self._browser.get(onward).headers["Location"]

    def __exit__(self, *_):
        self._browser.close()
        self._process.communicate()


class FaultyProvider(ThreadingHTTPServer):
    """It checks nothing. Its ID tokens have `claims`, and `answers` holds each endpoint's reply."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.issuer = f"http://127.0.0.1:{self.server_port}"
        self.key, self.algorithm = ECKey.generate_key(), "ES256"
        now = int(time.time())
        self.claims = {"iss": self.issuer, "aud": CLIENT_ID, "sub": "1", "iat": now}
        self.claims["exp"] = now + 600
        names = ["authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri"]
        endpoints = {name: f"{self.issuer}/{name}" for name in names}
        self.answers = {
            "openid-configuration": endpoints | {"issuer": self.issuer},
            "jwks_uri": {"keys": [self.key.as_dict(private=False)]},
            "userinfo_endpoint": {"sub": "1"},
        }
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def visit(self, url):
        query = dict(parse_qsl(urlsplit(url).query))
        claims = {"nonce": query["nonce"]} | self.claims
        token = jwt.encode(
            {"alg": self.algorithm},
            {name: value for name, value in claims.items() if value is not None},
            self.key,
            algorithms=[self.algorithm],
        )
        self.answers.setdefault("token_endpoint", {"id_token": token, "access_token": "opaque"})
        return f"{query['redirect_uri']}?{urlencode({'code': 'any', 'state': query['state']})}"

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.answers[self.path.rpartition("/")[2]]).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass
