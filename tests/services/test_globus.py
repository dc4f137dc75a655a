"""globus-sdk against a mock of the Transfer API, whose answers are the SDK's own test responses."""

import json
import shutil
import sysconfig
import uuid
from pathlib import Path

import pytest

from minicondor.htcondor import JobAction, JobStatus
from minicondor.testing import Pool
from tests.services.mocks import Mock, files_with

pytestmark = pytest.mark.services
TOKEN, LOCAL, REMOTE = "token-4711", str(uuid.UUID(int=1)), str(uuid.UUID(int=2))
TOOL = Path(sysconfig.get_path("scripts"), "mc_globus_transfer")


def canned(method):
    from globus_sdk import TransferClient
    from globus_sdk.testing import get_response_set

    return get_response_set(getattr(TransferClient, method)).lookup("default").json


class Globus(Mock):
    """Both collections show this host's files."""

    def __init__(self):
        super().__init__()
        self.tasks, self.by_submission = {}, {}
        self.outcome = {"status": "SUCCEEDED"}
        self.lost_acceptances, self.polls_that_fail, self.failure = 0, 0, 503

    def answer(self, request):
        if request.token != TOKEN:
            return 401, {"code": "AuthenticationFailed", "message": "Token is not active"}
        match request.path.split("/")[2:]:
            case ["submission_id"]:
                return 200, canned("get_submission_id") | {"value": str(uuid.uuid4())}
            case ["transfer"]:
                return self.submit(json.loads(request.body))
            case ["task", id, "cancel"]:
                self.tasks[id]["is_cancelled"] = True
                return 200, canned("cancel_task")
            case ["task", id]:
                return self.poll(self.tasks[id])

    def submit(self, task):
        is_known = task["submission_id"] in self.by_submission
        id = self.by_submission.setdefault(task["submission_id"], str(uuid.uuid4()))
        self.tasks.setdefault(id, task | {"is_cancelled": False})
        if self.lost_acceptances:
            self.lost_acceptances -= 1
            return None
        result = canned("submit_transfer") | {"task_id": id}
        return (200, result | {"code": "Duplicate"}) if is_known else (202, result)

    def poll(self, task):
        if self.polls_that_fail:
            self.polls_that_fail -= 1
            return self.failure, {"code": "ServiceUnavailable", "message": "Down for maintenance"}
        if self.outcome["status"] == "SUCCEEDED":
            shutil.copy(task["DATA"][0]["source_path"], task["DATA"][0]["destination_path"])
        return 200, canned("task_list")["DATA"][0] | self.outcome

    @property
    def cancelled(self):
        return [task["is_cancelled"] for task in self.tasks.values()]


@pytest.fixture(scope="module")
def shared_pool():
    with Pool(GLOBUS_LOCAL_COLLECTION=LOCAL) as pool:
        pool.run("mc_store_cred", "add-oauth", "-P", "-s", "globus", "-i", "-", input=TOKEN)
        yield pool


@pytest.fixture
def globus():
    with Globus() as mock:
        yield mock


@pytest.fixture
def site(shared_pool, globus, tmp_path):
    shared_pool.folder = tmp_path
    (tmp_path / "in").write_text("data")
    yield shared_pool
    shared_pool.schedd.act(JobAction.Remove, "true")
    assert "BUG" not in shared_pool.logs() and not files_with(TOKEN, tmp_path)


def commands(globus):
    variables = f"GLOBUS_SDK_SERVICE_URL_TRANSFER={globus.url} CURL_MAX_RETRY_ATTEMPTS=2"
    return {"use_oauth_services": "globus", "environment": f'"{variables}"'}


def node(site, globus, prefix=""):
    urls = f"{prefix}globus://{REMOTE}{site.folder}/in globus://{LOCAL}{site.folder}/out"
    return commands(globus) | {"universe": "local", "executable": TOOL, "arguments": urls}


def with_urls(site, globus):
    return commands(globus) | {
        "shell": "cat in in >out",
        "transfer_input_files": f"globus://{REMOTE}{site.folder}/in",
        "transfer_output_remaps": f'"out = globus://{REMOTE}{site.folder}/twice"',
    }


@pytest.mark.parametrize(("status", "polls", "said"), [(503, 3, " (3 tries)"), (403, 1, "")])
def test_a_nodes_retry_and_a_lost_answer_start_no_second_transfer(
    site, globus, status, polls, said
):
    globus.lost_acceptances, globus.polls_that_fail, globus.failure = 1, polls, status
    lines = [f"{name} = {value}" for name, value in node(site, globus).items()]
    (site.folder / "copy.sub").write_text("\n".join([*lines, "error = $(Cluster).err", "queue"]))
    (site.folder / "a.dag").write_text("JOB copy copy.sub\nRETRY copy 1\n")
    assert site.wait_for(site.submit_dag("a.dag"))["ExitCode"] == 0
    assert len(files_with(f"Down for maintenance{said}", site.folder)) == 1
    assert (site.folder / "out").read_text() == "data" and globus.cancelled == [False]
    assert not list(site.folder.glob(".globus*"))


def test_urls(site, globus):
    site.wait_for(site.submit(with_urls(site, globus)))
    assert (site.folder / "twice").read_text() == "datadata"
    ends = [
        (each["source_endpoint"], each["destination_endpoint"]) for each in globus.tasks.values()
    ]
    assert ends == [(REMOTE, LOCAL), (LOCAL, REMOTE)]


@pytest.mark.parametrize("description", [node, with_urls])
def test_a_removed_job_cancels_its_task(site, globus, description):
    globus.outcome = {"status": "ACTIVE", "nice_status": "OK"}
    id = site.submit(description(site, globus))
    site.wait_until(lambda: globus.tasks)
    site.remove(id)
    site.wait_for_empty_queue()
    assert globus.cancelled == [True] and not list(site.folder.glob(".globus*"))


def test_a_task_that_fails_or_would_wait_for_a_person(site, globus):
    globus.outcome = {"status": "FAILED", "fatal_error": {"description": "quota exceeded"}}
    assert site.wait_for(id := site.submit(node(site, globus)))["ExitCode"] == 1
    assert "failed: quota exceeded" in site.stderr(id)
    globus.outcome = {"status": "ACTIVE", "nice_status": "PERMISSION_DENIED"}
    held = site.wait_for(site.submit(with_urls(site, globus)), JobStatus.HELD)
    assert "was cancelled: PERMISSION_DENIED" in held["HoldReason"]
    assert globus.cancelled == [False, True]


def test_an_expired_token(site, globus):
    site.run("mc_store_cred", "add-oauth", "-P", "-s", "globus", "-H", "old", "-i", "-", input="x")
    id = site.submit(node(site, globus, "old+"), globus_oauth_permissions_old="")
    assert site.wait_for(id)["ExitCode"] == 1 and not globus.tasks
    assert "Token is not active; store a new token with mc_store_cred" in site.stderr(id)
