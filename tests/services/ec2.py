"""A mock of EC2: moto's server, with the rules that it lacks, and machines that really boot."""

import base64
import http.server
import io
import logging
import os
import subprocess
import sys
import sysconfig
import threading
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

import minicondor

REGIONS = "eu-west-1", "us-east-1"
KEY, SECRET = "AKIAGOOD", "the-aws-secret"
REFUSED_KEYS = {
    "AKIAWRONG": "AuthFailure",
    "ASIAEXPIRED": "RequestExpired",
    "ASIAOLD": "ExpiredTokenException",
}


class Ec2Server:
    """Adds to moto: refusing credentials, ClientToken, lists that lag, and pages of one."""

    def __init__(self):
        os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"
        from moto.server import create_backend_app
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.requests, self.before_answer = [], lambda request: None
        self.denied_region, self.lagging = None, False
        self._moto, self._launches = create_backend_app("ec2"), {}
        self._lock = threading.Lock()
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        self.port = self._server.port
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()

    def client(self, region="us-east-1"):
        import boto3

        return boto3.client(
            "ec2",
            region,
            endpoint_url=f"http://127.0.0.1:{self.port}",
            aws_access_key_id="AKIATEST",
            aws_secret_access_key=SECRET,
        )

    def make_windows(self, image):
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.ec2.models import ec2_backends

        ec2_backends[DEFAULT_ACCOUNT_ID]["us-east-1"].amis[image].platform = "windows"

    def _serve(self, environ, start_response):
        request = dict(
            parse_qsl(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])).decode())
        )
        key, _, region = environ["HTTP_AUTHORIZATION"].partition("Credential=")[2].split("/")[:3]
        with self._lock:
            status, body = self._answer(environ, request, key, region)
        if key == KEY:
            self.requests.append(request)
            self.before_answer(request)
        start_response(f"{status} -", [("Content-Length", str(len(body)))])
        return [body]

    def _answer(self, environ, request, key, region):
        action = request["Action"]
        if key in REFUSED_KEYS:
            return _error(REFUSED_KEYS[key])
        if key == KEY and region == self.denied_region:
            return _error("UnauthorizedOperation")
        if action == "DescribeRegions":
            items = "".join(f"<item><regionName>{name}</regionName></item>" for name in REGIONS)
            return 200, f"<R><regionInfo>{items}</regionInfo></R>".encode()
        if key == KEY and action == "DescribeInstances":
            if self.lagging:
                return 200, b"<R><reservationSet/></R>"
            request = {**request, "MaxResults": 1}
        token = (region, request.get("ClientToken"))
        if token in self._launches:
            first, answer = self._launches[token]
            return answer if first == request else _error("IdempotentParameterMismatch")
        from werkzeug.wrappers import Response

        body = urlencode(request).encode()
        environ = {**environ, "wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        response = Response.from_app(self._moto, environ)
        answer = response.status_code, response.get_data()
        if action == "RunInstances" and response.status_code == 200:
            self._launches[token] = request, answer
        return answer


def _error(code):
    error = f"<Error><Code>{code}</Code><Message>refused</Message></Error>"
    return 400, f"<Response><Errors>{error}</Errors></Response>".encode()


class _Metadata(http.server.BaseHTTPRequestHandler):
    """IMDSv2."""

    def do_PUT(self):
        valid = self.path == "/latest/api/token"
        valid = valid and "X-aws-ec2-metadata-token-ttl-seconds" in self.headers
        self._reply(200 if valid else 400, "session")

    def do_GET(self):
        value = self.server.values.get(self.path.removeprefix("/latest/meta-data/"))
        has_session = self.headers["X-aws-ec2-metadata-token"] == "session"
        self._reply(401 if not has_session else 200 if value else 404, value or "")

    def _reply(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Machine:
    """Runs an instance's user data by `ec2_machine.sh`. Powering off terminates the instance."""

    def __init__(self, client, id, folder, *, has_minicondor=True, environment=None):
        self.id, self.folder = id, folder
        answer = client.describe_instance_attribute(InstanceId=id, Attribute="userData")
        self.user_data = base64.b64decode(answer["UserData"]["Value"]).decode()
        folder.mkdir()
        (folder / "user-data").write_text(self.user_data)
        self._metadata = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Metadata)
        self._metadata.values = {"instance-id": id}
        threading.Thread(target=self._metadata.serve_forever, args=[0.05], daemon=True).start()
        path = ["/usr/sbin", "/usr/bin"]
        path.insert(
            0, sysconfig.get_path("scripts") if has_minicondor else f"{sys.base_prefix}/bin"
        )
        # A virtual environment may reach its Python through a link to that Python's folder.
        python = Path(sys._base_executable)
        pythons = {Path(sys.base_prefix), python.parents[1], python.resolve().parents[1]} - {
            Path("/")
        }
        mounts = *pythons, Path(minicondor.__file__).parents[1], sys.prefix
        with (folder / "console").open("w") as console:
            self._process = subprocess.Popen(
                [Path(__file__).with_name("ec2_machine.sh"), folder]
                + [mount for mount in mounts if not Path(mount).is_relative_to("/usr")],
                env={
                    "PATH": ":".join(path),
                    "AWS_EC2_METADATA_SERVICE_ENDPOINT": (
                        f"http://127.0.0.1:{self._metadata.server_port}"
                    ),
                    **(environment or {}),
                },
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
            )
        self._watcher = threading.Thread(target=self._watch, args=[client])
        self._watcher.start()

    def _watch(self, client):
        self._process.wait()
        if "poweroff" in self.calls:
            client.terminate_instances(InstanceIds=[self.id])

    @property
    def calls(self):
        record = self.folder / "record" / "calls"
        return record.read_text().splitlines() if record.exists() else []

    @property
    def console(self):
        return (self.folder / "console").read_text()

    def give_spot_notice(self):
        self._metadata.values["spot/instance-action"] = '{"action": "terminate"}'

    def await_poweroff(self):
        self._watcher.join(90)
        assert self.calls[-1:] == ["poweroff"], self.console
        return self.console

    def destroy(self):
        self._process.kill()
        self._watcher.join()
        self._metadata.shutdown()
        self._metadata.server_close()
