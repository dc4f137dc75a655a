"""What a site has for logins: a KDC, munged, a certificate authority and a token issuer."""

import datetime
import http.server
import json
import os
import ssl
import subprocess
import threading
import time

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.services.servers import Server, free_port

REALM = "CAMPUS.TEST"
AUDIENCE = "https://pool.lab.test"


class Kdc(Server):
    """Needs KRB5_CONFIG to name `folder / "krb5.conf"`."""

    def __init__(self, folder):
        super().__init__(["krb5kdc", "-n"], folder / "kdc.log", port=free_port())
        self.folder, self.keytab = folder, folder / "host.keytab"
        self.write_config(folder / "krb5.conf", self.port)
        subprocess.run(["kdb5_util", "create", "-s", "-P", "master"], check=True)
        for name in ("ada", "ada/admin", "boss", "root"):
            self.admin(f"addprinc -pw password {name}")
        for name in ("host/localhost", "host/127.0.0.1"):
            self.admin(f"addprinc -randkey {name}")
        self.admin(f"ktadd -k {self.keytab} host/localhost")

    def write_config(self, path, port):
        path.write_text(
            f"""
            [libdefaults]
            default_realm = {REALM}
            clockskew = 5
            dns_lookup_kdc = false
            dns_canonicalize_hostname = false
            qualify_shortname = ""
            udp_preference_limit = 1
            [kdcdefaults]
            kdc_listen = ""
            kdc_tcp_listen = 127.0.0.1:{self.port}
            [realms]
            {REALM} = {{
                kdc = 127.0.0.1:{port}
                database_name = {self.folder}/principals
                key_stash_file = {self.folder}/stash
            }}
            """.replace(" " * 12, "")
        )
        return path

    def admin(self, query):
        subprocess.run(["kadmin.local", "-q", query], check=True, capture_output=True)

    def kinit(self, name, *flags):
        subprocess.run(["kinit", *flags, name], input=b"password\n", check=True)


class Munged(Server):
    def __init__(self, folder, key):
        folder.mkdir()
        self.socket = folder / "socket"
        (folder / "key").write_bytes(key * 32)
        files = [f"--{name}-file={folder / name}" for name in ("key", "pid", "seed")]
        command = ["munged", "--foreground", "--force", f"--socket={self.socket}", *files]
        super().__init__(command, folder / "log", ready=self._answers)

    def _answers(self):
        return not subprocess.run(
            ["munge", "-n", "-S", self.socket], capture_output=True
        ).returncode


class Authority:
    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.key = folder, ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name.from_rfc4514_string(f"CN={folder.name}")
        self.file = folder / "ca.pem"
        self.file.write_bytes(self._sign(self.name, self.key, 1, x509.BasicConstraints(True, None)))

    def issue(self, subject, *, host=None, days=1):
        """A file with a key and its certificate."""
        key, path = ec.generate_private_key(ec.SECP256R1()), self.folder / os.urandom(4).hex()
        names = [x509.SubjectAlternativeName([x509.DNSName(host)])] if host else []
        certificate = self._sign(x509.Name.from_rfc4514_string(subject), key, days, *names)
        form = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        path.write_bytes(key.private_bytes(serialization.Encoding.PEM, *form) + certificate)
        return path

    def _sign(self, name, key, days, *extensions):
        start, end = (datetime.datetime.now() + datetime.timedelta(each) for each in (-9, days))
        serial = x509.random_serial_number()
        builder = x509.CertificateBuilder(self.name, name, key.public_key(), serial, start, end)
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(self.key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


class Issuers(http.server.ThreadingHTTPServer):
    """An issuer at every path. Those named for a fault have it."""

    def __init__(self, certificate):
        super().__init__(("127.0.0.1", 0), _IssuerHandler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url, self.requests = f"https://localhost:{self.server_port}", []
        self.resume = threading.Event()
        self.keys = {
            "ES256": ec.generate_private_key(ec.SECP256R1()),
            "RS256": rsa.generate_private_key(65537, 2048),
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.resume.set()
        self.shutdown()
        self.server_close()

    def token(self, issuer="good", *, algorithm="ES256", key=None, kid=None, **claims):
        usual = {"iss": f"{self.url}/{issuer}", "sub": "ada", "aud": AUDIENCE}
        usual |= {"exp": int(time.time()) + 600, "scope": "condor:/WRITE"}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        return jwt.encode(claims, key or self.keys[algorithm], algorithm, {"kid": kid or algorithm})


class _IssuerHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, (first, *_, last) = self.server, self.path[1:].split("/")
        server.requests.append(self.path)
        if first == "slow":
            server.resume.wait()
        if first == "failing" or last == "failing" or self.path.startswith("/oauth/.well-known"):
            return self.send_error(503 if "failing" in self.path else 404)
        url = server.url.replace("https", "http") if first == "plain" else server.url
        body = {"jwks_uri": f"{url}/{first}/jwks"}
        if last == "jwks":
            keys = [
                jwt.get_algorithm_by_name(id[:5]).to_jwk(key.public_key(), True) | {"kid": id}
                for id, key in server.keys.items()
            ]
            body = {"keys": keys}
        data = json.dumps(body).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        return self.wfile.write(data[:20] if (first, last) == ("cut", "jwks") else data)

    def log_message(self, *_):
        pass
