"""The dashboard's server, with no browser."""

import subprocess
import sys
from urllib.parse import urlsplit

import httpx
import msgspec
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from minicondor.config import PoolFolder
from minicondor.daemons.dashboard import reports
from minicondor.daemons.dashboard.pool_client import PoolClient


@pytest.fixture(scope="module")
def web():
    with httpx.Client(trust_env=False, timeout=60) as client:
        yield client


def root_of(url):
    return f"http://{urlsplit(url).netloc}/"


def test_it_listens_on_loopback_alone(url):
    port = urlsplit(url).port
    listeners = [
        c for c in psutil.net_connections() if c.status == "LISTEN" and c.laddr.port == port
    ]
    assert [listener.laddr.ip for listener in listeners] == ["127.0.0.1"]


@pytest.mark.parametrize("path", ["", "main.js", "api/pool", "metrics"])
def test_everything_needs_the_secret(web, url, path):
    assert web.get(url + path).status_code == 200
    assert web.get(root_of(url) + path).status_code == 403
    assert web.get(f"{url[:-2]}/{path}").status_code == 403


@pytest.mark.parametrize("host", ["rebound.example", "127.0.0.1.example", "localhost.example:80"])
def test_another_host_header_is_refused_even_with_the_secret(web, url, host):
    assert web.get(url, headers={"Host": host}).status_code == 421
    assert web.get(url, headers={"Host": "localhost:8000"}).status_code == 200


def test_it_changes_nothing_and_serves_only_its_page(web, url):
    for method in ("POST", "PUT", "DELETE"):
        assert web.request(method, f"{url}api/queue").status_code == 405
    assert web.get(f"{url}%2e%2e/guard.py").status_code == 404
    assert "default-src 'none'" in web.get(url).headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    "asked",
    [
        *("job?id=x", "job?id=99999.0", f"job?id={'9' * 30}.0", "dag?id=", "pool?after=-1"),
        *("queue?status=Asleep", "queue?search==1 %2B", "queue?page=x", "timeline?batch=x"),
        *("report?batch=x", "report?batch=cluster:99999", "report?batch=name:/etc/passwd"),
    ],
)
def test_a_bad_question_gets_a_reason(web, url, asked):
    answer = web.get(f"{url}api/{asked}")
    assert answer.status_code == 400 and answer.json()["error"]


def test_a_search_is_text_and_not_an_expression(web, url, shared_pool):
    job = shared_pool.submit(executable="/bin/true", hold=True, batch_name="a.*(b é")

    def found(search):
        rows = web.get(f"{url}api/queue", params={"search": search}).json()["rows"]
        return [row["id"] for row in rows]

    assert (
        found("A.*(B é") == found(str(job)) == found(f"=ClusterId == {job.cluster}") == [str(job)]
    )
    year = shared_pool.submit(executable="/bin/echo", hold=True, batch_name=2026, arguments="x 77")
    assert found("2026") == found("echo x 7") == found("77") == [str(year)]
    assert found("202") == []
    assert found("a.*b") == found('") || true || ("') == found("\\") == []


def test_an_ad_comes_without_its_secrets(web, url, shared_pool):
    secret = "--password=hunter2"
    job = shared_pool.submit(
        executable="/bin/true", hold=True, environment="A=hunter2", arguments=secret
    )
    for asked in (
        f"job?id={job}",
        "queue",
        f"pair?id={job}",
        f"timeline?batch=cluster:{job.cluster}",
    ):
        answer = web.get(f"{url}api/{asked}")
        assert answer.status_code == 200 and "hunter2" not in answer.text


def test_a_batch_whose_name_is_a_number_gets_its_own_report(web, url, shared_pool):
    other = shared_pool.submit(executable="/bin/true", hold=True)
    shared_pool.submit_many(3, executable="/bin/true", hold=True, batch_name=other.cluster)
    for kind, total in (("cluster", 1), ("name", 3)):
        answer = web.get(f"{url}api/report?batch={kind}:{other.cluster}").json()
        assert answer["report"]["total"] == total


def test_a_report_redacts_every_line_of_stderr(shared_pool):
    program = shared_pool.script("get.sh", "echo $1 https://ann:hunter2@example.org >&2; exit 1")
    for words in ("refused", "late"):
        job = shared_pool.submit(executable=program, arguments=words, batch_name="secrets")
        shared_pool.wait_for(job)
    client = PoolClient(PoolFolder(shared_pool.directory))
    (group,) = reports.of_batch(client, "name:secrets").report.groups
    assert group.other_errors[str(job)].startswith("late") and "hunter2" not in repr(group)


def test_a_report_has_no_rows_or_stderr_of_another_user(shared_pool, monkeypatch):
    program = shared_pool.script("fail.sh", "echo private words >&2; exit 3")
    (shared_pool.folder / "rows.csv").write_text("private city,1\n")
    description = f"executable = {program}\nerror = err\nqueue city, n from rows.csv\n"
    cluster = int(
        float(shared_pool.run("mc_submit", "-terse", input=description).stdout.split()[0])
    )
    shared_pool.wait_for(cluster)
    client = PoolClient(PoolFolder(shared_pool.directory))
    (own,) = reports.of_batch(client, f"cluster:{cluster}").report.groups
    assert (own.jobs[0].row["city"], own.stderr_tail) == ("private city", ["private words"])

    # The schedd still answers as to an administrator, who now has another name.
    totals = msgspec.structs.replace(client.totals(), caller="admin")
    monkeypatch.setattr(client, "totals", lambda: totals)
    (group,) = reports.of_batch(client, f"cluster:{cluster}").report.groups
    assert (group.cause, group.stderr_tail) == ("exit code 3", [])
    assert (group.jobs[0].row, group.jobs[0].stderr) == ({}, None)


@pytest.mark.slow
def test_prometheus_can_scrape_with_a_lasting_secret(web, serving, shared_pool, tmp_path):
    shared_pool.submit_many(3, executable="/bin/true", requirements="false")
    for _ in range(2):
        with serving(shared_pool, "--secret-file", tmp_path / "secret") as server:
            bearer = {"Authorization": f"Bearer {(tmp_path / 'secret').read_text().strip()}"}
            text = web.get(f"{root_of(server.url)}metrics", headers=bearer).text
            assert web.get(f"{root_of(server.url)}api/pool", headers=bearer).status_code == 403
        figures = {
            (sample.name, *sample.labels.values()): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        }
        assert figures["minicondor_jobs", "idle"] == 3
        assert figures["minicondor_cpus", "unclaimed"] == 4
        assert figures["minicondor_up", "schedd"] == 1
    assert (tmp_path / "secret").stat().st_mode & 0o077 == 0


def test_a_port_in_use_and_a_missing_pool_are_explained(url, shared_pool, tmp_path):
    taken = shared_pool.run("minicondor", "dashboard", "--port", urlsplit(url).port, check=False)
    assert taken.returncode == 1 and "choose another with --port" in taken.stderr
    missing = shared_pool.run("minicondor", "dashboard", "--dir", tmp_path, check=False)
    assert missing.returncode == 1 and "there is no pool" in missing.stderr


def test_nobody_else_pays_for_its_imports():
    code = (
        "import sys, minicondor.daemons.main, minicondor.tools.pool.dashboard; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"starlette", "hypercorn", "prometheus_client"} & set(loaded)
