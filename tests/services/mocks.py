"""Web servers in threads, for the storage services that cannot run here."""

import contextlib
import datetime
import http.server
import ipaddress
import json
import os
import ssl
import threading
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: object
    body: bytes

    @property
    def token(self):
        return self.headers.get("Authorization", "").removeprefix("Bearer ")


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def setup(self):
        if self.server.mock.tls and not self.server.mock.is_proxy:
            self.request = self.server.mock.tls.wrap_socket(self.request, server_side=True)
        super().setup()

    def finish(self):
        super().finish()
        self.request.close()

    def do_CONNECT(self):
        """It goes nowhere: this server answers for every host."""
        self.send_response(200)
        self.end_headers()
        self.request = self.server.mock.tls.wrap_socket(self.request, server_side=True)
        super().setup()
        self.close_connection = False

    def do_GET(self):
        url, length = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if self.headers.get("Transfer-Encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        query = dict(parse_qsl(url.query))
        request = Request(self.command, unquote(url.path), query, self.headers, body)
        self.server.mock.requests.append(request)
        if len(body) < length or not (answer := self.server.mock.answer(request)):
            self.close_connection = True
            return
        status, content, headers = (*answer, {})[:3]
        if not isinstance(content, bytes):
            content = json.dumps(content).encode()
            headers = {"Content-Type": "application/json", **headers}
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_PATCH = do_OPTIONS = do_PROPFIND = do_GET

    def log_message(self, *_):
        pass


class Mock(contextlib.AbstractContextManager):
    """`answer(request)` gives a status, a body and perhaps headers; or None, to hang up."""

    is_proxy = False

    def __init__(self, tls=None):
        self.tls, self.requests = tls, []
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.mock, self._server.handle_error = self, lambda *_: None
        self.port = self._server.server_port
        self.url = f"http{'s' * bool(tls and not self.is_proxy)}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def server_tls(certificate_file, *hosts):
    """Write a certificate for 127.0.0.1 and `hosts`, which clients trust with SSL_CERT_FILE."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=mock")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    names = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), *map(x509.DNSName, hosts)]
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    pem = serialization.Encoding.PEM
    certificate_file.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    key_file = certificate_file.with_suffix(".key")
    plain = serialization.NoEncryption()
    key_file.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate_file, key_file)
    return context


def give_credentials(folder, monkeypatch, **secrets):
    """For a plugin that a test calls itself, as the starter would have left them."""
    folder.mkdir(exist_ok=True)
    monkeypatch.setenv("_CONDOR_CREDS", str(folder))
    for name, secret in secrets.items():
        (folder / f"{name}.use").write_text(json.dumps({"access_token": secret}))


def files_with(text, folder):
    found = set()
    for path in (Path(top, name) for top, _, names in os.walk(folder) for name in names):
        with contextlib.suppress(OSError):  # a sandbox may go meanwhile
            if path.is_file() and not path.is_symlink() and text.encode() in path.read_bytes():
                found.add(str(path.relative_to(folder)))
    return found
