"""An OpenID Connect provider on loopback, which signs real ID tokens for whoever `claims` says."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey

CLIENT_ID = "daedalus"
CLIENT_SECRET = "a-client-secret-for-tests"


def new_key():
    return ECKey.generate_key("P-256", {"kid": "1"})


def unpadded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class IdentityProvider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = self.signing_key = new_key()  # With no signing key, tokens go unsigned.
        self.claims = {"sub": "1", "preferred_username": "newcomer"}
        self.userinfo = {}
        self.grants = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def environment(self):
        return {
            "OIDC_ISSUER": self.url,
            "OIDC_CLIENT_ID": CLIENT_ID,
            "OIDC_CLIENT_SECRET": CLIENT_SECRET,
        }

    def metadata(self):
        return {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "userinfo_endpoint": f"{self.url}/userinfo",
            "jwks_uri": f"{self.url}/keys",
            "id_token_signing_alg_values_supported": ["ES256", "none"],
        }

    def id_token(self, nonce):
        now = int(time.time())
        usual = {"iss": self.url, "aud": CLIENT_ID, "iat": now, "exp": now + 60, "nonce": nonce}
        claims = {name: value for name, value in (usual | self.claims).items() if value is not None}
        if self.signing_key is None:
            parts = [{"alg": "none", "kid": "1"}, claims]
            return "".join(f"{unpadded(json.dumps(part).encode())}." for part in parts)
        return jwt.encode({"alg": "ES256", "kid": "1"}, claims, self.signing_key)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, url = self.server, urlsplit(self.path)
        if url.path == "/authorize":
            code, asked = secrets.token_hex(8), dict(parse_qsl(url.query))
            provider.grants[code] = asked
            back = urlencode({"code": code, "state": asked["state"]})
            return self._reply(302, {}, Location=f"{asked['redirect_uri']}?{back}")
        documents = {
            "/.well-known/openid-configuration": provider.metadata(),
            "/keys": {"keys": [provider.key.as_dict(private=False)]},
            "/userinfo": {"sub": provider.claims["sub"], **provider.userinfo},
        }
        return self._reply(200 if url.path in documents else 404, documents.get(url.path, {}))

    def do_POST(self):
        sent = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        grant = self.server.grants.pop(sent.get("code"), {})
        challenge = unpadded(hashlib.sha256(sent.get("code_verifier", "").encode()).digest())
        login = base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        if (grant.get("code_challenge"), self.headers["Authorization"]) != (
            challenge,
            f"Basic {login}",
        ):
            return self._reply(400, {"error": "invalid_grant"})
        id_token = self.server.id_token(grant["nonce"])
        return self._reply(200, {"access_token": "a", "token_type": "Bearer", "id_token": id_token})

    def _reply(self, status, document, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *arguments):
        pass
