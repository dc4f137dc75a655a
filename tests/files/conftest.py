import functools
import http.server
import threading

import pytest

from minicondor.htcondor import JobAction
from minicondor.testing import Pool


@pytest.fixture(scope="package")
def shared_pool():
    with Pool(NUM_CPUS=8, MAX_FILE_TRANSFER_PLUGIN_LIFETIME=30) as pool:
        yield pool


@pytest.fixture
def site(shared_pool, tmp_path):
    """The pool that these tests share, with a fresh folder and jobs that transfer their files."""
    shared_pool.folder = tmp_path
    shared_pool.job = functools.partial(submit_script, shared_pool)
    yield shared_pool
    shared_pool.schedd.act(JobAction.Remove, "true")
    assert "BUG" not in shared_pool.logs()


@pytest.fixture
def own_site(pool):
    """The same, for a test that needs its own settings or kills daemons."""
    pool.job = functools.partial(submit_script, pool)
    yield pool
    assert "BUG" not in pool.logs()


def submit_script(pool, text, **commands):
    """In the script, $HOME is the submit folder and `await NAME` waits for a file there."""
    head = f'HOME="{pool.folder}" PATH="{pool.environment["PATH"]}"; export PATH\n'
    head += 'await() { until [ -e "$HOME/$1" ]; do sleep 0.02; done; }\n'
    program = pool.script(f"job{len(list(pool.folder.glob('job*.sh')))}.sh", head + text)
    return pool.submit(executable=program, should_transfer_files="YES", **commands)


class Store(http.server.BaseHTTPRequestHandler):
    """Keeps what is PUT. /moved/X redirects to /X, and /flaky/X fails once before it is /X."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if path := self.resolve():
            files = self.server.files
            self.answer(200, files[path]) if path in files else self.answer(404)

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if path := self.resolve():
            self.server.files[path] = body
            self.answer(201)

    def resolve(self):
        path = self.path.partition("?")[0]
        self.server.asked.append(path)
        if path.startswith("/moved/"):
            return self.answer(307, Location=path.removeprefix("/moved"))
        if path == "/busy" or (path.startswith("/flaky/") and self.server.asked.count(path) == 1):
            return self.answer(503)
        return path.removeprefix("/flaky")

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def web():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
        server.files, server.asked = {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
