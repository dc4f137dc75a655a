"""The shipped plugins against servers that go away, cut connections and change their files."""

import contextlib
import http.server
import importlib
import itertools
import os
import shutil
import socket
import socketserver
import threading
import time
import types

import pytest

from minicondor.errors import MinicondorError
from minicondor.plugins.http import HttpPlugin
from minicondor.plugins.rsync import RsyncPlugin

OLD, NEW = bytes(range(250)) * 4, bytes(reversed(range(250))) * 4
LONG_AGO, NOW = "Mon, 01 Jan 2024 00:00:00 GMT", "Tue, 02 Jan 2024 00:00:00 GMT"
needs_rsync = pytest.mark.skipif(not shutil.which("rsync"), reason="needs rsync")


class Cutting(http.server.BaseHTTPRequestHandler):
    """Cuts an answer after the next of `cuts` bytes. It honours Range, but never If-Range."""

    def do_GET(self):
        server = self.server
        body, headers = server.versions.pop(0) if len(server.versions) > 1 else server.versions[0]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.starts.append(start)
        start *= server.ranges
        self.send_response_only(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        for name, value in {"Content-Length": len(body) - start, "Date": NOW, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[start:][: server.cuts.pop(0) if server.cuts else None])

    do_HEAD = do_GET


@contextlib.contextmanager
def serving(handler, *, listening=True):
    with socketserver.TCPServer(("127.0.0.1", 0), handler, bind_and_activate=False) as server:
        server.server_bind()
        server.address = f"127.0.0.1:{server.server_address[1]}"
        server.versions, server.cuts, server.starts = [(OLD, {"ETag": '"1"'})], [], []
        server.ranges = True
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        server.listen = lambda: (server.server_activate(), thread.start())
        if listening:
            server.listen()
        try:
            yield server
        finally:
            if thread.is_alive():
                server.shutdown()


@pytest.fixture
def server():
    with serving(Cutting) as server:
        yield server


@pytest.fixture
def away():
    """Its port is reserved, and refuses connections until `listen` is called."""
    with serving(Cutting, listening=False) as server:
        yield server


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """What a plugin would have slept. No proxy of this machine is used."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(time, "sleep", (pauses := []).append)
    return pauses


@pytest.fixture
def fetch(tmp_path):
    def fetch(server, plugin=None, url="http://{}/a"):
        (plugin or HttpPlugin()).download(url.format(server.address), tmp_path / "a")
        return (tmp_path / "a").read_bytes()

    return fetch


@pytest.fixture
def s3():
    pytest.importorskip("boto3")
    return importlib.import_module("minicondor.plugins.s3").S3Plugin()


def returns_after_three_minutes(server, pauses, monkeypatch):
    def sleep(seconds):
        pauses.append(seconds)
        if sum(pauses) - seconds < 180 <= sum(pauses):
            server.listen()

    monkeypatch.setattr(time, "sleep", sleep)


def test_a_server_may_be_down_for_three_minutes(away, fetch, pauses, monkeypatch):
    returns_after_three_minutes(away, pauses, monkeypatch)
    assert fetch(away) == OLD


def test_a_dead_server_is_waited_for_once(away, fetch, pauses):
    plugin = HttpPlugin()
    for words in (r"refused \(21 tries\)", "refused$"):
        with pytest.raises(MinicondorError, match=words):
            fetch(away, plugin)
    assert 200 < sum(pauses) < 240


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("CURL_MAX_RETRY_ATTEMPTS", "2", "3 tries"),
        ("CONDOR_CURL_MAX_RETRY_ATTEMPTS", "1", "2 tries"),
        ("HTTP_TRIES", "2", "2 tries"),
        ("CURL_MAX_RETRY_ATTEMPTS", "few", "CURL_MAX_RETRY_ATTEMPTS must be a whole number"),
    ],
)
def test_the_retries_can_be_set(away, fetch, monkeypatch, name, value, words):
    monkeypatch.setenv(name, value)
    with pytest.raises(MinicondorError, match=words):
        fetch(away)


@pytest.mark.parametrize("validator", [{"ETag": '"1"'}, {"Last-Modified": LONG_AGO}], ids=str)
def test_a_download_resumes_after_any_number_of_cuts(server, fetch, validator):
    server.versions, server.cuts = [(OLD, validator)], [25] * 40
    assert fetch(server) == OLD
    assert server.starts == list(range(0, 1000, 25))


@pytest.mark.parametrize(
    ("before", "after", "body"),
    [
        ({"ETag": '"1"'}, {"ETag": '"2"'}, NEW),
        ({"ETag": '"1"'}, {}, NEW),
        ({"ETag": '"1"'}, {"ETag": '"1"'}, NEW * 2),
        ({"ETag": 'W/"1"'}, {"ETag": 'W/"1"'}, NEW),
        ({"Last-Modified": LONG_AGO}, {"Last-Modified": NOW}, NEW),
        ({"Last-Modified": NOW}, {"Last-Modified": NOW}, NEW),
        ({}, {}, NEW),
    ],
    ids=lambda each: str(each) if isinstance(each, dict) else len(each),
)
def test_two_versions_are_never_joined(server, fetch, before, after, body):
    server.versions, server.cuts = [(OLD, before), (body, after)], [300]
    assert fetch(server) == body


def test_a_server_without_ranges_sends_the_whole_file_again(server, fetch):
    server.ranges, server.cuts = False, [300, 200]
    assert fetch(server) == OLD


def test_cuts_with_no_progress_end_the_download(server, fetch):
    server.ranges, server.cuts = False, [300] * 100
    with pytest.raises(MinicondorError, match="21 tries"):
        fetch(server)


def test_a_silent_server_ends_the_download(away, fetch, monkeypatch, pauses):
    monkeypatch.setattr("minicondor.plugins.http.LOW_SPEED_TIME", 0.05)
    away.server_activate()  # and nobody accepts
    with pytest.raises(MinicondorError, match="Aborted due to lack of progress"):
        fetch(away)
    assert not pauses


@pytest.mark.parametrize(("seconds", "is_too_slow"), [(29, False), (999, False), (1001, True)])
def test_a_download_needs_a_byte_a_second(fetch, monkeypatch, seconds, is_too_slow):
    class Whole(Cutting):
        wbufsize = -1  # so that the 1000 bytes arrive together

    clock = types.SimpleNamespace(monotonic=itertools.count(step=seconds).__next__)
    monkeypatch.setattr("minicondor.plugins.http.time", clock)
    with serving(Whole) as server:
        server.versions = [(OLD, {})]
        if is_too_slow:
            with pytest.raises(MinicondorError, match="lack of progress"):
                fetch(server)
        else:
            assert fetch(server) == OLD


def test_a_stalled_download_is_resumed_if_it_can_be(server, fetch, monkeypatch):
    times = itertools.chain([0], itertools.repeat(5000))
    clock = types.SimpleNamespace(monotonic=times.__next__)
    monkeypatch.setattr("minicondor.plugins.http.time", clock)
    server.cuts = [300]
    assert fetch(server) == OLD
    assert server.starts == [0, 300]


def test_an_error_names_the_proxy_and_not_its_password(server, away, fetch, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://ada:hunter2/#?@{away.address}")
    with pytest.raises(MinicondorError, match=f"through the proxy {away.address}: .*refused") as it:
        fetch(server)
    assert "hunter2" not in str(it.value)


@pytest.mark.parametrize(
    "no_proxy", ["127.0.0.0/8", "fd00::/8, [::1],127.0.0.1", "::1/128 127.0.0.1/32", "a.example,*"]
)
@pytest.mark.parametrize("scheme", ["http", "socks5", "socks4"])
def test_no_proxy_takes_addresses_and_ranges(server, away, fetch, monkeypatch, no_proxy, scheme):
    monkeypatch.setenv("all_proxy", f"{scheme}://{away.address}")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert fetch(server) == OLD


def test_other_hosts_go_through_the_proxy(server, away, fetch, monkeypatch):
    monkeypatch.setenv("http_proxy", server.address)
    monkeypatch.setenv("all_proxy", f"socks://{away.address}")
    monkeypatch.setenv("no_proxy", "10.0.0.0/8,::1,.example")
    assert fetch(away) == OLD
    monkeypatch.delenv("all_proxy")
    monkeypatch.setenv("CURL_IGNORE_HTTP_PROXY", "1")
    with pytest.raises(MinicondorError, match="refused"):
        fetch(away)


def test_a_socks_proxy(away, fetch, monkeypatch):
    pytest.importorskip("socksio")

    class Socks(Cutting):
        def handle(self):
            self.rfile.read(3)
            self.wfile.write(b"\5\0")
            self.wfile.write(b"\5\0" + self.rfile.read(10)[2:])
            super().handle()

    with serving(Socks) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks5h://{proxy.address}")
        assert fetch(away) == OLD


def test_s3_waits_for_its_server(s3, away, fetch, pauses, monkeypatch):
    monkeypatch.setenv("S3_ENDPOINT_URL", f"http://{away.address}")
    returns_after_three_minutes(away, pauses, monkeypatch)
    assert fetch(away, s3, "s3://bucket/a") == OLD


def test_s3_reads_an_object_again_if_it_changed_meanwhile(s3, server, fetch, monkeypatch):
    monkeypatch.setenv("S3_ENDPOINT_URL", f"http://{server.address}")
    server.versions = [*server.versions * 3, (NEW, {"ETag": '"2"'})]
    assert fetch(server, s3, "s3://bucket/a") == NEW


@needs_rsync
def test_rsync_waits_for_its_server(away, fetch):
    with pytest.raises(MinicondorError, match=r"refused.*21 tries"):
        fetch(away, RsyncPlugin(), "rsync://{}/module/a")


@needs_rsync
@pytest.mark.timeout(20)
def test_rsync_gives_up_on_a_silent_server(tmp_path, monkeypatch):
    monkeypatch.setenv("RSYNC_TIMEOUT", "1")
    monkeypatch.setenv("CURL_MAX_RETRY_ATTEMPTS", "1")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"rsync://127.0.0.1:{silent.getsockname()[1]}/module/a"
        with pytest.raises(MinicondorError, match="timeout"):
            RsyncPlugin().download(url, tmp_path / "a")
