"""Proxies and `public_input_files`, through a real Squid."""

import hashlib
import os
import random
import re
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import httpx
import pytest

from minicondor.errors import MinicondorError
from minicondor.htcondor import JobStatus
from minicondor.testing import Pool
from tests.services.servers import Relay, Server, free_port, listens

pytestmark = pytest.mark.services
PASSWORD, PASSWORD_HASH = "hunter2/#", "$apr1$Hs6WZBJ/$cs2z9EBL2C9WbOVddWenu."
RECIPE = re.search(
    r"```squid\n(.*?)```", (Path(__file__).parents[2] / "docs/caching.md").read_text(), re.DOTALL
)[1]


@pytest.fixture(scope="module")
def squid():
    """On `port` it is open, and on `login_port` it wants a password."""
    with tempfile.TemporaryDirectory() as name:
        folder, port, login_port = Path(name), free_port(), free_port()
        folder.chmod(0o777)
        (folder / "users").write_text(f"ada:{PASSWORD_HASH}\n")
        (folder / "squid.conf").write_text(f"""
            http_port 127.0.0.1:{port}
            http_port 127.0.0.1:{login_port}
            auth_param basic program /usr/lib/squid/basic_ncsa_auth {folder}/users
            acl guarded localport {login_port}
            acl known proxy_auth REQUIRED
            http_access deny guarded !known
            http_access allow localhost
            visible_hostname squid
            dns_nameservers 127.0.0.1
            pid_filename none
            pinger_enable off
            netdb_filename none
            cache_log /dev/null
            access_log stdio:{folder}/access.log
            {RECIPE.replace("/var/spool/squid", f"{folder}/cache")}
        """)
        command = ["squid", "-N", "-d1", "-f", folder / "squid.conf"]
        with Server([*command, "-z"], folder / "log", ready=lambda: True) as setup:
            assert setup.process.wait() == 0, setup.log.read_text()

        def is_ready():
            return listens(port) and "Completed Validation" in (folder / "log").read_text()

        with Server(command, folder / "log", port=port, ready=is_ready) as server:
            server.login_port = login_port
            yield server


@pytest.fixture(scope="module")
def shared_pool(squid):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        knobs = {"ENABLE_HTTP_PUBLIC_FILES": True, "HTTP_PROXY": f"127.0.0.1:{squid.port}"}
        address = f"127.0.0.1:{free_port()}"
        with Pool(NUM_CPUS=20, HTTP_PUBLIC_FILES_ADDRESS=address, timeout=200, **knobs) as pool:
            pool.url = f"http://{address}"
            yield pool


@pytest.fixture
def pool(shared_pool, tmp_path):
    shared_pool.folder = tmp_path
    yield shared_pool
    assert "BUG" not in shared_pool.logs()


def write_data(pool, size=6 << 20):
    """Larger than what Squid keeps by default. Gives its SHA-256."""
    content = random.Random(str(pool.folder) + str(os.listdir(pool.folder))).randbytes(size)
    (pool.folder / "data").write_bytes(content)
    (pool.folder / "data").chmod(0o754)
    return hashlib.sha256(content).hexdigest()


def submit(pool, count=1, **commands):
    commands = {"public_input_files": "data", "should_transfer_files": "YES", **commands}
    program = {"executable": shutil.which("sh"), "transfer_executable": False}
    arguments = "\"-c 'test -x data && sha256sum data'\""
    return pool.submit_many(count, arguments=arguments, **program, **commands)


def run(pool, sha256, **commands):
    """Gives how the file came, and the job's log."""
    (job,) = submit(pool, **commands)
    ad = pool.wait_for(job)
    assert pool.stdout(job) == f"{sha256}  data\n"
    protocols = {
        each["Protocol"] for each in ad["TransferInputFileStats"] if each["Name"] == "data"
    }
    return protocols, Path(ad["UserLog"]).read_text()


def times_sent(pool, sha256):
    return pool.logs("public_files").count(sha256)


def url_of(pool, sha256):
    (copy,) = (pool.directory / "spool/public").glob(f"*/{sha256}")
    return f"{pool.url}/{copy.parent.name}/{sha256}"


def test_100_jobs_fetch_an_input_from_the_submit_host_once(pool):
    sha256 = write_data(pool)
    jobs = submit(pool, 100)
    for job, ad in zip(jobs, pool.wait_for(jobs), strict=True):
        assert pool.stdout(job) == f"{sha256}  data\n"
        assert ad["TransferInputStats"].get("CedarSizeBytesTotal", 0) == 0
    assert times_sent(pool, sha256) == 1


def test_a_file_that_is_changed_in_place_is_never_stale(pool):
    assert run(pool, write_data(pool, 1000))[0] == {"http"}
    before = (pool.folder / "data").stat()
    sha256 = write_data(pool, 1000)
    os.utime(pool.folder / "data", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(pool, sha256)[0] == {"http"}
    assert (pool.folder / "data").stat().st_mtime_ns == before.st_mtime_ns  # it did not come back


def test_wrong_bytes_from_a_proxy_do_not_reach_the_job(pool):
    liar = "import sys; from http.server import *\n"
    liar += "class H(BaseHTTPRequestHandler):\n"
    liar += " def do_GET(s): s.send_response(200); s.end_headers(); s.wfile.write(b'stale')\n"
    liar += "HTTPServer(('127.0.0.1', int(sys.argv[1])), H).serve_forever()"
    port = free_port()
    with Server([sys.executable, "-c", liar, port], pool.folder / "liar.log", port=port):
        _, log = run(pool, write_data(pool, 1000), environment=f"http_proxy=127.0.0.1:{port}")
    assert "wrong SHA-256" in log


def test_a_squid_that_is_down_loses_no_job(pool):
    proxy = f"127.0.0.1:{free_port()}"
    protocols, log = run(pool, write_data(pool, 1000), environment=f"http_proxy={proxy}")
    assert protocols == {"cedar"}
    assert f"through the proxy {proxy}" in log


def test_a_download_that_is_cut_resumes(pool, squid):
    with Relay(squid.port) as relay:
        relay.cut(answered=1 << 20, times=3)
        proxy = f"http_proxy=127.0.0.1:{relay.port}"
        assert run(pool, write_data(pool), environment=proxy)[0] == {"http"}
        assert relay.cuts == 3


def test_a_proxy_that_wants_a_password(pool, squid):
    sha256 = write_data(pool, 1000)
    guarded = f"http_proxy=127.0.0.1:{squid.login_port} CURL_PROXY_LOGIN_FILE=login"
    commands = {"environment": f'"{guarded}"', "transfer_input_files": "login"}
    (pool.folder / "login").write_text(f"ada:{PASSWORD}\n")
    assert run(pool, sha256, **commands)[0] == {"http"}

    (pool.folder / "login").write_text(f"ada:{PASSWORD}-expired\n")
    protocols, log = run(pool, sha256, **commands)
    assert protocols == {"cedar"}
    commands.update(transfer_input_files=f"login, {url_of(pool, sha256)}", public_input_files="")
    (job,) = submit(pool, **commands)
    assert "the proxy answered 407" in pool.wait_for(job, JobStatus.HELD)["HoldReason"]

    kept = [each.read_text(errors="replace") for each in (pool.directory / "log").iterdir()]
    shown = [pool.run(tool, "-l").stdout for tool in ("mc_q", "mc_history", "mc_status")]
    assert "hunter2" not in "".join([log, *kept, *shown])
    pool.remove(job)


def test_a_password_in_a_knob_or_an_environment_is_pointed_out(pool):
    with pytest.raises(MinicondorError, match="HTTP_PROXY holds a password") as refusal:
        pool.up(HTTP_PROXY="http://ada:hunter2@127.0.0.1:1")
    text = "executable = /bin/true\nenvironment = http_proxy=ada:hunter2@127.0.0.1:1\nqueue"
    warning = pool.run("mc_submit", "-dry-run", os.devnull, input=text).stderr
    assert "CURL_PROXY_LOGIN_FILE" in warning
    assert "hunter2" not in str(refusal.value)


def test_the_server_gives_out_only_what_was_published(pool):
    sha256 = write_data(pool, 1000)
    (pool.folder / "data").chmod(0o700)
    protocols, log = run(pool, sha256)
    assert (protocols, "chmod a+r" in log) == ({"cedar"}, True)
    (pool.folder / "data").chmod(0o755)
    run(pool, sha256)

    url = url_of(pool, sha256)
    folder = url.rpartition("/")[0]
    copies = pool.directory / "spool/public" / folder.rpartition("/")[2]
    (copies / ("0" * 64)).symlink_to(pool.folder / "data")
    note = next(copies.glob(".*")).name
    with httpx.Client(trust_env=False) as client:
        for below in ("", "0" * 64, "1" * 64, note, "..%2F..%2Fjob_queue.sqlite"):
            assert client.get(f"{folder}/{below}").status_code == 404
        assert client.get(pool.url).status_code == 404
        assert client.delete(url).status_code == 501
        assert client.head(url).headers["Content-Length"] == "1000"
        rest = client.get(url, headers={"Range": "bytes=990-"}).content
        assert rest == (pool.folder / "data").read_bytes()[990:]
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as raw:
        raw.sendall(b"\xff\0 nonsense\r\n\r\n")
        assert raw.recv(12) == b"HTTP/1.1 400"


def test_the_server_returns_after_a_crash(pool):
    for daemon in ("public_files", "schedd"):
        earlier = pool.pids("public_files")
        pool.kill(daemon)
        pool.wait_until(lambda earlier=earlier: pool.pids("public_files") not in ([], earlier))
    assert run(pool, write_data(pool, 1000))[0] == {"http"}


def test_a_sites_own_web_server_and_the_cleanup(pool):
    root, port = pool.folder / "www", free_port()
    root.mkdir()
    command = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", root, port]
    with Server(command, pool.folder / "www.log", port=port):
        pool.up(HTTP_PUBLIC_FILES_ROOT_DIR=root, HTTP_PUBLIC_FILES_ADDRESS=f"127.0.0.1:{port}")
        assert run(pool, write_data(pool, 1000))[0] == {"http"}
    assert not pool.pids("public_files")
    assert list(root.glob("*/*"))
    pool.up(HTTP_PUBLIC_FILES_STALE_AGE=0)
    pool.wait_until(lambda: not list(root.glob("*/*")))


def test_a_hosts_login_goes_only_to_its_own_proxy(pool, squid):
    (login := pool.folder / "login").write_text(f"ada:{PASSWORD}")
    port = squid.login_port
    pool.up(HTTP_PROXY=f"127.0.0.1:{port}", HTTP_PROXY_LOGIN_FILE=login)
    pool.up(HTTP_PUBLIC_FILES_ROOT_DIR="", HTTP_PUBLIC_FILES_STALE_AGE=1000)
    sha256 = write_data(pool, 1000)
    assert run(pool, sha256)[0] == {"http"}
    assert "answered 407" in run(pool, sha256, environment=f"http_proxy=localhost:{port}")[1]
    as_in_a_shell = f'"http_proxy=http://127.0.0.1:{port}/ https_proxy=127.0.0.1:{port} ALL_PROXY="'
    assert run(pool, sha256, environment=as_in_a_shell)[0] == {"http"}
    assert run(pool, sha256, environment=f"all_proxy=127.0.0.1:{squid.port}")[0] == {"http"}
    login.unlink()
    pool.up(NO_PROXY="a.example, 127.0.0.0/8")
    assert run(pool, sha256)[0] == {"http"}
