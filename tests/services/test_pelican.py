"""pelicanfs against a mock federation: a discovery document, a director, caches and an origin."""

import random
from urllib.parse import quote

import pytest

from minicondor.errors import MinicondorError
from minicondor.testing import Pool
from tests.services.mocks import Mock, files_with, give_credentials, server_tls
from tests.services.servers import Relay, free_port

pytestmark = pytest.mark.services
TOKEN, LARGE = "token-4711", random.Random(0).randbytes(1 << 20)


class Director(Mock):
    def answer(self, request):
        if request.path == "/.well-known/pelican-configuration":
            return 200, {"director_endpoint": self.url}
        path = request.path.removeprefix("/api/v1.0/director/origin")
        if (namespace := path.split("/")[1]) not in ("public", "private"):
            return 404, {"status": "error", "msg": "No namespace found for path"}
        ports = self.caches if path == request.path else [self.origin]
        urls = [f"https://127.0.0.1:{port}{quote(path)}" for port in ports]
        links = [f'<{url}>; rel="duplicate"; pri={n}; depth=1' for n, url in enumerate(urls, 1)]
        needs = f"namespace=/{namespace}, require-token={str(namespace == 'private').lower()}"
        needs += f", collections-url=https://127.0.0.1:{self.origin}"
        headers = {"Location": urls[0], "Link": ", ".join(links), "X-Pelican-Namespace": needs}
        return 307, b"", headers


class Origin(Mock):
    """It serves as the caches too."""

    def answer(self, request):
        is_protected = request.method == "PUT" or request.path.startswith("/private/")
        if is_protected and request.token != TOKEN:
            return 403, b""
        if request.path.endswith("/moved"):
            return 307, b"", {"Location": "/public/large"}
        if request.method == "PUT":
            self.files[request.path] = request.body
            return 201, b""
        if request.method == "PROPFIND":
            return self.listing(request.path.rstrip("/"))
        return (200, self.files[request.path]) if request.path in self.files else (404, b"")

    def listing(self, top):
        below = (path.removeprefix(f"{top}/") for path in self.files if path.startswith(f"{top}/"))
        text = '<D:multistatus xmlns:D="DAV:">'
        for path in {top, *(f"{top}/{each.partition('/')[0]}" for each in below)}:
            kind = "" if path in self.files else "<D:collection/>"
            text += f"<D:response><D:href>{quote(path)}</D:href><D:propstat><D:prop>"
            text += f"<D:resourcetype>{kind}</D:resourcetype></D:prop></D:propstat></D:response>"
        return 207, f"{text}</D:multistatus>".encode()


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """One for all, since fsspec keeps its first session."""
    path = tmp_path_factory.mktemp("pelican") / "tls.pem"
    return path, server_tls(path)


@pytest.fixture
def federation(certificate, monkeypatch):
    path, tls = certificate
    with Director(tls) as director, Origin(tls) as origin:
        director.origin, director.caches = origin.port, [origin.port]
        origin.files = {"/public/large": LARGE, "/private/a b%": b"secret"}
        monkeypatch.setenv("SSL_CERT_FILE", str(path))
        monkeypatch.setenv("CURL_MAX_RETRY_ATTEMPTS", "2")
        yield director, origin


@pytest.fixture
def plugin(federation, tmp_path, monkeypatch):
    from minicondor.plugins.pelican import PelicanPlugin

    monkeypatch.setenv("PELICAN_FEDERATION_DISCOVERYURL", federation[0].url)
    give_credentials(tmp_path / "creds", monkeypatch, scitokens=TOKEN, old="expired-4711")
    return PelicanPlugin()


def test_a_job_with_each_scheme_and_both_kinds_of_token(federation, tmp_path):
    director, origin = federation
    origin.files |= {"/public/a": b"a", "/private/b": b"b", "/private/c": b"c"}
    inputs = f"stash:///public/a, osdf://private/b, pelican://127.0.0.1:{director.port}/private/c"
    commands = {"shell": "cat a b c >out", "transfer_input_files": inputs}
    (tmp_path / "token").write_text(TOKEN + "\n")
    with Pool(tmp_path, PELICAN_FEDERATION_DISCOVERYURL=director.url) as pool:
        pool.run("mc_store_cred", "add-oauth", "-P", "-s", "scitokens", "-i", "token")
        ways = {"use_oauth_services": "scitokens", "scitokens_file": "token"}
        pool.wait_for(
            [
                pool.submit(output_destination=f"osdf:///private/{way}", **commands, **{way: value})
                for way, value in ways.items()
            ]
        )
        holders = files_with(TOKEN, pool.directory)
        assert all(name.startswith(("spool/credentials.1/", "execute/")) for name in holders)
    assert [origin.files[f"/private/{way}/out"] for way in ways] == [b"abc", b"abc"]
    assert not any(each.token for each in director.requests)
    assert not any(each.token for each in origin.requests if each.path == "/public/a")


def test_a_wrong_token_and_a_missing_object(plugin, tmp_path):
    plugin.download("osdf:///private/a%20b%25", tmp_path / "x")
    assert (tmp_path / "x").read_bytes() == b"secret"
    with pytest.raises(MinicondorError, match=r"403 Forbidden; the job's token is wrong.*path$"):
        plugin.upload(tmp_path / "x", "old+osdf:///private/x")
    for url in ("osdf:///public/missing", "osdf:///nowhere/x"):
        with pytest.raises(MinicondorError, match=r"answered 404 Not Found$"):
            plugin.download(url, tmp_path / "x")
    with pytest.raises(MinicondorError, match="took no upload"):
        plugin.upload(tmp_path / "x", "osdf:///private/moved")


def test_a_folder(plugin, federation, tmp_path):
    files = federation[1].files
    files |= {"/private/d/a b": b"1", "/private/d/e/c": b"2"}
    plugin.download("osdf:///private/d?recursive", tmp_path / "d")
    plugin.download("osdf:///private/d/e/c?recursive=true", tmp_path / "c")
    assert [(tmp_path / name).read_text() for name in ("d/a b", "d/e/c", "c")] == ["1", "2", "2"]
    files["/private/d/../outside"] = b"3"
    with pytest.raises(MinicondorError, match="which is not in /private/d"):
        plugin.download("osdf:///private/d?recursive", tmp_path / "d")


def test_a_proxy(plugin, certificate, tmp_path, monkeypatch):
    class Proxy(Mock):
        is_proxy = True

        def answer(self, request):
            return 403, b""

    with Proxy(certificate[1]) as proxy:
        monkeypatch.setenv("https_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(MinicondorError, match="403"):
            plugin.download("osdf:///public/large", tmp_path / "x")
    assert len(proxy.requests) == 1


def test_the_hosts_own_token_is_not_used(plugin, federation, tmp_path, monkeypatch):
    (tmp_path / "creds/scitokens.use").rename(tmp_path / "creds/other.use")
    monkeypatch.setenv("BEARER_TOKEN", TOKEN)
    with pytest.raises(MinicondorError, match="the job has no credential scitokens"):
        plugin.download("osdf:///private/a b%25", tmp_path / "x")
    assert not federation[1].requests


def test_servers_that_are_down(plugin, federation, tmp_path):
    director, origin = federation
    director.caches = [free_port(), origin.port]
    plugin.download("osdf:///public/large", tmp_path / "x")
    director.caches.pop()
    plugin.download("osdf:///public/large?directread", tmp_path / "y")
    assert (tmp_path / "x").read_bytes() == (tmp_path / "y").read_bytes() == LARGE
    for url in ("osdf:///public/large", f"pelican://127.0.0.1:{free_port()}/public/large"):
        with pytest.raises(MinicondorError, match=r"Cannot connect.*3 tries"):
            plugin.download(url, tmp_path / "x")


def test_a_cut_in_mid_call(plugin, federation, tmp_path):
    director, origin = federation
    with Relay(origin.port) as relay:
        director.origin, director.caches = relay.port, [relay.port]
        relay.cut(answered=300_000, times=2)
        plugin.download("osdf:///public/large", tmp_path / "x")
        relay.cut(sent=300_000, times=2)
        plugin.upload(tmp_path / "x", "osdf:///private/copy")
    assert relay.cuts == 4 and origin.files["/private/copy"] == LARGE


def test_a_certificate_is_checked(plugin, tmp_path):
    with (
        Director(server_tls(tmp_path / "unknown.pem")) as unknown,
        pytest.raises(MinicondorError, match="CERTIFICATE_VERIFY_FAILED") as raised,
    ):
        plugin.download(f"pelican://127.0.0.1:{unknown.port}/public/large", tmp_path / "x")
    assert "tries" not in str(raised.value)
