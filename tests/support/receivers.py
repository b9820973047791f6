"""Loopback servers that take notifications: one for webhooks and one for e-mail."""

import email.policy
import json
import socketserver
import ssl
import threading
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class _Receiver(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]
        self.received = []
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()


@dataclass
class Post:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class WebhookReceiver(_Receiver):
    """Answers with each of `replies` in turn, then 200. One of None never finishes its headers."""

    def __init__(self):
        super().__init__(_Webhook)
        self.url = f"http://127.0.0.1:{self.port}/hook/private-part"
        self.replies = []

    def encrypt(self, pem):
        """Speak TLS as "localhost", with a new certificate that is written to `pem`."""
        key = ec.generate_private_key(ec.SECP256R1())
        name, now = x509.Name.from_rfc4514_string("CN=localhost"), datetime.now(UTC)
        day = timedelta(days=1)
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
            .sign(key, hashes.SHA256())
        )
        form = serialization.Encoding.PEM
        secret = key.private_bytes(
            form, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        pem.write_bytes(certificate.public_bytes(form) + secret)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pem)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        return self


class _Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        reply = server.replies.pop(0) if server.replies else (200, {})
        server.received.append(Post(self.path, dict(self.headers), body))
        if reply is None:
            self._drip()
            return
        self.send_response_only(reply[0])
        for name, value in {"Content-Length": "0", **reply[1]}.items():
            self.send_header(name, value)
        self.end_headers()

    def _drip(self):
        try:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nSlow: ")
            while not self.server.closing.wait(0.05):
                self.wfile.write(b".")
        except ConnectionError:
            pass


class MailReceiver(_Receiver):
    def __init__(self):
        super().__init__(_Mail)
        self.answer_to_recipient = b"250 OK"


class _Mail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 Ready\r\n")
        for line in self.rfile:
            verb, answer = line[:4].upper(), b"250 OK"
            if verb == b"RCPT":
                answer = self.server.answer_to_recipient
            elif verb == b"QUIT":
                answer = b"221 Bye"
            elif verb == b"DATA":
                self.wfile.write(b"354 Go on\r\n")
                data = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append(
                    email.message_from_bytes(data, policy=email.policy.default)
                )
            self.wfile.write(answer + b"\r\n")
