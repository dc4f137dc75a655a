"""WebDAV and SFTP against rclone's own servers, FTP against pyftpdlib, and the drives' mocks."""

import contextlib
import hashlib
import os
import random
import subprocess
import sys
from urllib.parse import quote

import pytest

from minicondor.errors import MinicondorError
from minicondor.htcondor import JobStatus
from minicondor.plugins.rclone import RclonePlugin
from minicondor.testing import Pool
from tests.services.mocks import Mock, files_with, give_credentials, server_tls
from tests.services.servers import Relay, Server, free_port

pytestmark = pytest.mark.services
PASSWORD = "pass word,:'4711"
LARGE = random.Random(0).randbytes(1 << 20)
SCHEMES = ["dav", "davs", "ftp", "sftp"]


class Servers:
    def __init__(self, top, stack):
        self.top, self.root, self.ports = top, top / "root", {each: free_port() for each in SCHEMES}
        self.root.mkdir()
        server_tls(top / "tls.pem")
        for name in ("host", "user"):
            subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", top / name], check=True)
        serve, login = ["rclone", "--config=", "serve"], ["--user=ann", f"--pass={PASSWORD}"]
        commands = {
            "dav": [*serve, "webdav", *login],
            "davs": [*serve, "webdav", *login, f"--cert={top}/tls.pem", f"--key={top}/tls.key"],
            "sftp": [*serve, "sftp", *login, f"--key={top}/host"],
        }
        commands["sftp"].append(f"--authorized-keys={top}/user.pub")
        for scheme, command in commands.items():
            command += ["--dir-cache-time=0s", f"--addr=127.0.0.1:{self.ports[scheme]}", self.root]
        commands["ftp"] = [sys.executable, "-m", "pyftpdlib", "-wi", "127.0.0.1", "-d", self.root]
        commands["ftp"] += ["-u", "ann", "-P", PASSWORD, "-p", self.ports["ftp"]]
        for scheme, command in commands.items():
            stack.enter_context(Server(command, top / f"{scheme}.log", port=self.ports[scheme]))

    def url(self, scheme, path, port=None, credential="lab"):
        return f"{credential}+{scheme}://ann@127.0.0.1:{port or self.ports[scheme]}/{path}"

    def known_hosts(self, folder, port=None, key="host"):
        line = f"[127.0.0.1]:{port or self.ports['sftp']} {(self.top / f'{key}.pub').read_text()}"
        (folder / "known_hosts").write_text(line)


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        servers = Servers(tmp_path_factory.mktemp("rclone"), stack)
        (servers.root / "large").write_bytes(LARGE)
        yield servers


@pytest.fixture
def plugin(servers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", f"{servers.top}/tls.pem")
    monkeypatch.setenv("CURL_MAX_RETRY_ATTEMPTS", "2")
    give_credentials(tmp_path / "creds", monkeypatch, lab=PASSWORD, wrong="guess-4711")
    servers.known_hosts(tmp_path)
    return RclonePlugin()


def test_a_job_with_a_stored_password_and_a_key(servers, tmp_path):
    (servers.root / "in").write_text("data\n")
    with Pool(tmp_path) as pool:
        pool.run("mc_store_cred", "add-oauth", "-P", "-s", "lab", "-i", "-", input=PASSWORD)
        pool.run("mc_store_cred", "add-oauth", "-P", "-s", "key", "-i", servers.top / "user")
        servers.known_hosts(tmp_path)
        commands = {"use_oauth_services": "lab, key", "shell": "mkdir out; cat in large >out/both"}
        inputs = ["known_hosts", servers.url("dav", "in"), servers.url("ftp", "large")]
        id = pool.submit(
            transfer_input_files=",".join(inputs),
            transfer_output_files="out",
            output_destination=servers.url("sftp", "results", credential="key"),
            **commands,
        )
        lacking = pool.submit(shell="true", transfer_input_files="gdrive://a/b")
        pool.wait_for(id)
        assert (servers.root / "results/out/both").read_bytes() == b"data\n" + LARGE
        assert "use_oauth_services" in pool.wait_for(lacking, JobStatus.HELD)["HoldReason"]
        holders = files_with(PASSWORD, pool.directory) | files_with(PASSWORD, tmp_path)
        assert all(name.startswith(("spool/credentials.1/", "execute/")) for name in holders)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_files_and_folders_go_up_and_come_down(servers, plugin, tmp_path, scheme):
    name = "-a,type=local:b 100%.txt"
    (tmp_path / "tree/empty").mkdir(parents=True)
    (tmp_path / "tree" / name).write_text("one")
    plugin.upload(tmp_path / "tree", servers.url(scheme, scheme))
    assert (servers.root / scheme / "empty").is_dir()
    # The same size and time must not pass for the same content.
    os.utime(servers.root / scheme / name, (0, 0))
    (tmp_path / "file").write_text("two")
    os.utime(tmp_path / "file", (0, 0))
    plugin.upload(tmp_path / "file", servers.url(scheme, f"{scheme}/{quote(name)}"))
    plugin.download(servers.url(scheme, scheme), tmp_path / "back")
    assert (tmp_path / "back" / name).read_text() == "two"


@pytest.mark.parametrize("scheme", ["dav", "ftp", "sftp"])
def test_refusals_are_not_retried(servers, plugin, tmp_path, scheme):
    with pytest.raises(MinicondorError, match=r"401|530|unable to authenticate") as raised:
        plugin.download(servers.url(scheme, "large", credential="wrong"), tmp_path / "x")
    assert "tries" not in str(raised.value) and "4711" not in str(raised.value)
    for path in ("missing", "missing/too"):
        with pytest.raises(MinicondorError, match="no such file or folder"):
            plugin.download(servers.url(scheme, path), tmp_path / "x")


def test_a_forgotten_prefix(servers, plugin, tmp_path):
    with pytest.raises(MinicondorError, match="the URL names no credential"):
        plugin.download(servers.url("dav", "large").removeprefix("lab+"), tmp_path / "x")


def test_the_log_of_a_newer_rclone(plugin, tmp_path, monkeypatch):
    line = '{"time":"2026-01-01T00:00:00.503Z","level":"error","msg":"553 Denied","source":"a:429"}'
    (tmp_path / "rclone").write_text(f"#!/bin/sh\necho '{line}' >&2; exit 1\n")
    (tmp_path / "rclone").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MinicondorError, match=r"^553 Denied$"):
        plugin.download("dav://127.0.0.1/x", tmp_path / "x")


@pytest.mark.parametrize("scheme", ["dav", "ftp", "sftp"])
def test_a_server_that_is_down(servers, plugin, tmp_path, scheme):
    with pytest.raises(MinicondorError, match=r"connection refused.*3 tries"):
        plugin.download(servers.url(scheme, "large", free_port()), tmp_path / "x")


@pytest.mark.parametrize("scheme", ["dav", "ftp", "sftp"])
def test_a_cut_in_mid_call(servers, plugin, tmp_path, scheme):
    # FTP's bytes take another connection, so it is its commands that are cut.
    point = 60 if scheme == "ftp" else 300_000
    with Relay(servers.ports[scheme]) as relay:
        servers.known_hosts(tmp_path, relay.port)
        relay.cut(answered=point, times=2)
        plugin.download(servers.url(scheme, "large", relay.port), tmp_path / "x")
        relay.cut(sent=point, times=2)
        plugin.upload(tmp_path / "x", servers.url(scheme, f"cut.{scheme}", relay.port))
    assert relay.cuts == 4 and (servers.root / f"cut.{scheme}").read_bytes() == LARGE


def test_a_server_must_prove_who_it_is(servers, plugin, tmp_path, monkeypatch):
    servers.known_hosts(tmp_path, key="user")
    with pytest.raises(MinicondorError, match=r"key mismatch$"):
        plugin.download(servers.url("sftp", "large"), tmp_path / "x")
    (tmp_path / "known_hosts").unlink()
    with pytest.raises(MinicondorError, match=r"is not known|key is unknown"):
        plugin.download(servers.url("sftp", "large"), tmp_path / "x")
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(MinicondorError, match="certificate"):
        plugin.download(servers.url("davs", "large"), tmp_path / "x")


def test_rclone_gets_no_secret_in_its_arguments_and_nothing_of_the_hosts(
    servers, plugin, tmp_path, monkeypatch
):
    (config := tmp_path / ".config/rclone/rclone.conf").parent.mkdir(parents=True)
    config.write_text("[job]\nbearer_token_command = false\n")
    monkeypatch.setenv("RCLONE_DRY_RUN", "true")
    commands, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda c, **k: commands.append(c) or run(c, **k))
    url = f"dav://ann:{quote(PASSWORD, safe='')}@127.0.0.1:{servers.ports['dav']}/large"
    plugin.download(url, tmp_path / "x")
    assert (tmp_path / "x").read_bytes() == LARGE
    assert commands[-1][-2:] == ["job:large", str(tmp_path / "x")] and "4711" not in str(commands)


class Drives(Mock):
    """A proxy that answers for the three APIs: a root folder with the one file `in`."""

    is_proxy = True
    HOSTS = ("www.googleapis.com", "api.box.com", "upload.box.com", "graph.microsoft.com")
    TIME, DATA = "2024-01-01T00:00:00Z", b"data"

    def answer(self, request):
        if self.faults:
            return self.faults.pop(0)
        if request.token != "token-4711" and request.path != "/upload":  # a URL with its own key
            return 401, {"error": {"code": 401, "message": "Invalid Credentials"}, "status": 401}
        host = request.headers["Host"]
        api = self.google if "google" in host else self.box if "box" in host else self.microsoft
        return api(request.method, request.path, request)

    def google(self, method, path, request):
        file = {"id": "1", "name": "in", "size": "4", "modifiedTime": self.TIME}
        file |= {"mimeType": "text/plain", "md5Checksum": hashlib.md5(self.DATA).hexdigest()}
        if method == "POST":
            return 200, file | {"name": "out"}
        if path.endswith("/files"):
            words = request.query["q"]
            return 200, {"files": [file] * ("name='in'" in words and "mimeType=" not in words)}
        return 200, self.DATA if request.query.get("alt") == "media" else {"id": "root"}

    def box(self, method, path, request):
        file = {"type": "file", "id": "1", "name": "in", "size": 4, "item_status": "active"}
        file |= {"modified_at": self.TIME, "sha1": hashlib.sha1(self.DATA).hexdigest()}
        if method == "OPTIONS" and b'"name":"in"' in request.body:
            conflict = {"context_info": {"conflicts": file}}
            return 409, {"code": "item_name_in_use", "status": 409, **conflict}
        if method == "GET" and path.endswith("/files/1"):
            return 200, file
        if method == "OPTIONS":
            return 200, {}
        if method == "GET" and path.endswith("/content"):
            return 200, self.DATA
        return 200, {"total_count": 1, "entries": [file], "offset": 0, "limit": 1000}

    def microsoft(self, method, path, request):
        parent = {"parentReference": {"driveId": "d1", "id": "r"}}
        file = {"id": "1", "name": "in", "size": 4, "lastModifiedDateTime": self.TIME, **parent}
        file["file"] = {"hashes": {"sha1Hash": hashlib.sha1(self.DATA).hexdigest()}}
        if path == "/v1.0/me/drive":
            return 200, {"id": "d1", "driveType": "personal"}
        if path.endswith("/createUploadSession"):
            return 200, {"uploadUrl": "https://graph.microsoft.com/upload"}
        if method != "GET" or path.rstrip(":").endswith("/in"):
            return 200, file
        if path.endswith("/content"):
            return 200, self.DATA
        if path.rstrip(":/").endswith("/root"):
            return 200, {"id": "r", "folder": {}, **parent}
        if path.endswith("/children"):
            return 200, {"value": [file]}
        return 404, {"error": {"code": "itemNotFound"}}


@pytest.mark.parametrize("scheme", ["gdrive", "box", "onedrive"])
def test_a_drive(plugin, tmp_path, monkeypatch, scheme):
    secrets = {scheme: "token-4711", f"{scheme}_old": "expired-4711"}
    give_credentials(tmp_path / "creds", monkeypatch, **secrets)
    with Drives(server_tls(tmp_path / "drives.pem", *Drives.HOSTS)) as drives:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "drives.pem"))
        monkeypatch.setenv("https_proxy", drives.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        drives.faults = [None, (503, {})]
        plugin.download(f"{scheme}://in", tmp_path / "x")
        assert (tmp_path / "x").read_bytes() == Drives.DATA
        plugin.upload(tmp_path / "x", f"{scheme}://out")
        assert any(Drives.DATA in each.body for each in drives.requests)
        with pytest.raises(MinicondorError, match="401") as raised:
            plugin.download(f"old+{scheme}://in", tmp_path / "y")
        assert "4711" not in str(raised.value)
        with pytest.raises(MinicondorError, match="no such file or folder"):
            plugin.download(f"{scheme}://missing", tmp_path / "y")
