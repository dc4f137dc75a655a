"""Stored credentials, against a token service that takes each refresh token only once."""

import base64
import json
import threading
from urllib.parse import parse_qsl

import psutil
import pytest

from minicondor.errors import MinicondorError
from minicondor.eventlog.event_types import JobEventType
from minicondor.htcondor import JobAction, JobStatus
from minicondor.testing import Pool
from tests.services.mocks import Mock, files_with

pytestmark = pytest.mark.services
CLIENT_SECRET = "pool-secret-4711"
SHOW = 'cat "$_CONDOR_CREDS"/lab.use'


class Issuer(Mock):
    """RFC 6749, sections 5 and 6. It also keeps files for the holder of its latest token."""

    count = 0

    def reset(self):
        self.requests.clear()
        self.lifetime, self.faults, self.wants_basic, self.files = 3600, [], False, {}
        self.is_down, self.may_answer = False, threading.Event()
        self.may_answer.set()
        self.rotate()

    def rotate(self):
        self.count += 1
        self.access, self.refresh = f"access-{self.count}-x", f"refresh-{self.count}-x"

    def answer(self, request):
        if request.path != "/token":
            return self.serve_file(request)
        if self.is_down or self.faults:
            return self.faults.pop(0) if self.faults else (503, b"")
        form = dict(parse_qsl(request.body.decode()))
        basic = base64.b64encode(f"pool:{CLIENT_SECRET}".encode()).decode()
        in_form = (form.get("client_id"), form.get("client_secret")) == ("pool", CLIENT_SECRET)
        if not (request.token == f"Basic {basic}" if self.wants_basic else in_form):
            return 401, {"error": "invalid_client"}
        if (form["grant_type"], form["refresh_token"]) != ("refresh_token", self.refresh):
            return 400, {"error": "invalid_grant", "error_description": form["refresh_token"]}
        self.rotate()
        self.may_answer.wait()
        tokens = {"access_token": self.access, "refresh_token": self.refresh}
        return 200, {**tokens, "token_type": "Bearer", "expires_in": self.lifetime}

    def serve_file(self, request):
        if request.token != self.access:
            return 401, b""
        if "to" in request.query:
            return 307, b"", {"Location": request.query["to"]}
        if request.method == "PUT":
            self.files[request.path] = request.body
        return 200, self.files[request.path]


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    secret = tmp_path_factory.mktemp("oauth") / "secret"
    secret.write_text(CLIENT_SECRET + "\n")
    secret.chmod(0o600)
    with Issuer() as issuer:
        knobs = {"LAB_CLIENT_ID": "pool", "LAB_CLIENT_SECRET_FILE": secret}
        with Pool(LAB_TOKEN_URL=f"{issuer.url}/token", CREDD_POLLING_TIMEOUT=5, **knobs) as pool:
            yield issuer, pool


@pytest.fixture
def issuer(services):
    services[0].reset()
    yield services[0]
    services[0].may_answer.set()


@pytest.fixture
def site(services, issuer, tmp_path):
    pool = services[1]
    pool.folder = tmp_path
    yield pool
    pool.schedd.act(JobAction.Remove, "true")
    pool.wait_for_empty_queue()
    assert "BUG" not in pool.logs()
    assert not files_with(CLIENT_SECRET, pool.directory)
    for secret in (issuer.access, issuer.refresh):
        holders = files_with(secret, pool.directory)
        assert all(name.startswith(("spool/credentials.1/", "execute/")) for name in holders)


def store(site, text, *flags, check=True):
    command = "mc_store_cred", "add-oauth", "-s", "lab", "-i", "-", *flags
    return site.run(*command, input=text, check=check)


def job(site, script, **commands):
    return site.submit(shell=script, **{"use_oauth_services": "lab", **commands})


def stored(site):
    return json.loads((site.directory / "spool/credentials.1/root/lab.json").read_text())


def make_due(site):
    """As if hours had passed."""
    path = site.directory / "spool/credentials.1/root/lab.json"
    path.write_text(json.dumps(stored(site) | {"expires": 1, "refresh_at": 0}))


@pytest.mark.parametrize("universe", ["vanilla", "local"])
def test_a_job_gets_the_access_token_and_never_the_refresh_token(site, issuer, universe):
    issuer.wants_basic = universe == "local"
    store(site, "\ufeff" + json.dumps({"access_token": "old", "refresh_token": issuer.refresh}))
    id = job(site, f'{SHOW}; stat -c %a "$_CONDOR_CREDS" "$_CONDOR_CREDS"/*', universe=universe)
    site.wait_for(id)
    text, *modes = site.stdout(id).splitlines()
    assert (json.loads(text)["access_token"], modes) == (issuer.access, ["700", "600"])
    assert files_with(issuer.refresh, site.directory) == {"spool/credentials.1/root/lab.json"}
    assert not files_with(issuer.refresh, site.folder)
    assert (site.directory / "spool/credentials.1").stat().st_mode & 0o777 == 0o700


def test_many_jobs_share_one_refresh(site, issuer):
    store(site, issuer.refresh)
    make_due(site)
    issuer.requests.clear()
    jobs = site.submit_many(12, shell=SHOW, use_oauth_services="lab")
    site.wait_for(jobs)
    assert all(issuer.access in site.stdout(id) for id in jobs)
    assert len(issuer.requests) == 1


def test_a_running_job_is_renewed_through_the_death_of_each_daemon(site, issuer):
    issuer.lifetime = 2
    store(site, issuer.refresh)
    id = job(site, f"while sleep 0.05; do {SHOW} >seen.new; mv seen.new seen; done")
    seen = site.folder / "seen"
    site.wait_for(id, JobEventType.EXECUTE)
    for daemon in ("shadow", "starter", "schedd"):
        site.kill(daemon)
        first = issuer.count + 1

        def is_renewed(first=first):
            return seen.exists() and int(seen.read_text().split("-")[1]) >= first

        site.wait_until(is_renewed)
    assert site.ad(id)["NumJobStarts"] == 1
    issuer.rotate()
    site.wait_until(lambda: any("not renewed" in str(event) for event in site.events(id)))
    assert site.status(id) == JobStatus.RUNNING


def test_a_new_refresh_token_is_kept_if_the_schedd_dies_while_it_is_on_its_way(site, issuer):
    store(site, issuer.refresh)
    make_due(site)
    issuer.may_answer.clear()
    spent = issuer.refresh
    id = job(site, SHOW)
    site.wait_until(lambda: issuer.refresh != spent)
    commands = [" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"])]
    assert any("credmon.refresh" in each for each in commands)
    assert not any(spent in each or CLIENT_SECRET in each for each in commands)
    schedd = site.pids("schedd")
    site.kill("schedd")
    site.wait_until(lambda: site.pids("schedd") not in ([], schedd))
    issuer.may_answer.set()
    site.wait_for(id)
    assert stored(site)["refresh_token"] == issuer.refresh and issuer.access in site.stdout(id)


def test_a_wrong_token_does_not_replace_a_good_one(site, issuer):
    spent = issuer.refresh
    store(site, spent)
    said = store(site, spent, check=False).stderr
    assert "nothing was stored" in said and "invalid_grant" in said and spent not in said
    assert stored(site)["refresh_token"] == issuer.refresh
    assert not files_with(spent, site.directory)


def test_a_revoked_token_holds_the_job_until_a_new_one_is_stored(site, issuer):
    store(site, issuer.refresh)
    make_due(site)
    issuer.rotate()
    held = site.wait_for(id := job(site, SHOW), JobStatus.HELD)
    assert held["HoldReasonCode"] == 4 and "revoked" in held["HoldReason"]
    assert "`mc_store_cred add-oauth -s lab -i FILE`" in held["HoldReason"]
    with pytest.raises(MinicondorError, match=r"nothing was queued.*revoked"):
        job(site, SHOW)
    assert site.run("mc_store_cred", "query-oauth", "-s", "lab", check=False).returncode == 1
    store(site, issuer.refresh)
    site.release(id)
    site.wait_for(id)


def test_a_job_waits_for_a_service_that_hangs_up_and_is_held_if_it_stays_down(site, issuer):
    store(site, issuer.refresh)
    make_due(site)
    issuer.faults = [None]
    site.wait_for(job(site, SHOW))
    assert not issuer.faults
    make_due(site)
    issuer.is_down = True
    assert "answered 503" in site.wait_for(job(site, SHOW), JobStatus.HELD)["HoldReason"]
    assert stored(site)["refresh_token"] == issuer.refresh


def test_a_token_that_is_still_good_is_used_while_the_service_is_down(site, issuer):
    store(site, issuer.refresh)
    path = site.directory / "spool/credentials.1/root/lab.json"
    path.write_text(json.dumps(stored(site) | {"refresh_at": 0}))
    issuer.is_down = True
    site.wait_for(id := job(site, SHOW))
    assert issuer.access in site.stdout(id)


def test_handles_and_scopes(site, issuer):
    store(site, issuer.refresh, "-H", "ro", "-S", "read:/b,read:/a", "-A", "https://data")
    form = dict(parse_qsl(issuer.requests[-1].body.decode()))
    assert (form["scope"], form["audience"]) == ("read:/a read:/b", "https://data")
    query = "mc_store_cred", "query-oauth", "-s", "lab", "-H", "ro", "-S"
    assert site.run(*query, "write:/", check=False).returncode == 2
    with pytest.raises(MinicondorError, match="but the job asks for -S read:/a;"):
        job(site, "true", lab_oauth_permissions_ro="read:/a")
    id = job(site, 'ls "$_CONDOR_CREDS"', lab_oauth_permissions_ro="read:/a read:/b")
    assert site.wait_for(id)["OAuthServicesNeeded"] == "lab*ro"
    assert site.stdout(id) == "lab_ro.use\n"
    site.run("mc_store_cred", "delete-oauth", "-s", "lab", "-H", "ro")
    assert not files_with(issuer.refresh, site.directory)


def test_urls_with_a_token_which_no_other_server_gets(site, issuer):
    store(site, issuer.refresh)
    issuer.files["/in"] = b"data"
    with Mock() as other:
        other.answer = lambda request: (200, b"other")
        moved = f"lab+{issuer.url}/moved?to={other.url}/x"
        id = job(
            site,
            "cat in moved plain >out; cp out copy",
            transfer_input_files=f"lab+{issuer.url}/in, {moved}, {other.url}/plain",
            transfer_output_remaps=f'"out = lab+{issuer.url}/out; copy = {moved}"',
        )
        site.wait_for(id)
    assert issuer.files["/out"] == b"dataotherother"
    assert [each.token for each in other.requests] == ["", "", ""]


def test_another_user_cannot_reach_it(site, issuer):
    store(site, issuer.refresh)
    domain = site.run("mc_config_val", "UID_DOMAIN").stdout.strip()
    (tokens := site.folder / "tokens").mkdir()
    token = site.run("mc_token_create", "-identity", f"nobody@{domain}").stdout
    (tokens / "nobody").touch(0o600)
    (tokens / "nobody").write_text(token)
    address = site.run("mc_status", "-schedd", "-af", "MyAddress").stdout.strip()
    elsewhere = f"MINICONDOR_POOL={site.folder}/none", f"_CONDOR_SEC_TOKEN_DIRECTORY={tokens}"

    def as_nobody(*command, input=""):
        done = site.run("env", *elsewhere, *command, "-addr", address, input=input, check=False)
        return done.stdout + done.stderr

    assert "you have no credential" in as_nobody("mc_store_cred", "query-oauth")
    assert "nobody has no credential" in as_nobody("mc_store_cred", "delete-oauth", "-s", "lab")
    description = 'shell = true\nuse_oauth_services = lab\n+Owner = "root"\nqueue'
    assert "nobody has no credential lab" in as_nobody("mc_submit", "-", input=description)
    description = 'shell = true\n+OAuthServicesNeeded = "../root/lab"\nqueue'
    assert "cannot name a service" in as_nobody("mc_submit", "-", input=description)
    add = "mc_store_cred", "add-oauth", "-P", "-s", "lab", "-i", "-"
    assert "Stored" in as_nobody(*add, input="mine")
    assert stored(site)["refresh_token"] == issuer.refresh
