"""A small OpenID provider on the loopback. It signs in whoever `claims` describes, at once."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

CLIENT_ID, CLIENT_SECRET = "hearth", "s3cret"


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


class OidcProvider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.issuer = f"http://127.0.0.1:{self.server_port}"
        self.claims, self.userinfo, self.grants = {}, {}, {}
        self.key = new_key()
        self.public_key = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, address = self.server, urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        match address.path:
            case "/.well-known/openid-configuration":
                names = [
                    "authorization_endpoint",
                    "token_endpoint",
                    "userinfo_endpoint",
                    "jwks_uri",
                ]
                endpoints = {name: f"{provider.issuer}/{name}" for name in names}
                self._answer(200, endpoints | {"issuer": provider.issuer})
            case "/jwks_uri":
                self._answer(200, {"keys": [provider.public_key | {"kid": "one"}]})
            case "/userinfo_endpoint":
                self._answer(200, {"sub": provider.claims["sub"]} | provider.userinfo)
            case "/authorization_endpoint":
                code = secrets.token_hex()
                provider.grants[code] = query
                back = urlencode({"code": code, "state": query["state"]})
                self._answer(302, {}, Location=f"{query['redirect_uri']}?{back}")
            case _:
                self._answer(404, {"error": "not_found"})

    def do_POST(self):
        provider = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        basic = base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {basic}":
            return self._answer(401, {"error": "invalid_client"})
        grant = provider.grants.pop(form["code"], {})
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        expected = (grant.get("code_challenge"), grant.get("redirect_uri"))
        if (proof.decode().rstrip("="), form["redirect_uri"]) != expected:
            return self._answer(400, {"error": "invalid_grant"})
        claims = {"iss": provider.issuer, "aud": CLIENT_ID, "exp": time.time() + 600}
        claims |= {"nonce": grant["nonce"]} | provider.claims
        token = jwt.encode(claims, provider.key, "ES256", headers={"kid": "one"})
        return self._answer(200, {"id_token": token, "access_token": "opaque"})

    def _answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
