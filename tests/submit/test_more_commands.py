"""Templates, shell commands, Java, cron, proxies, Python jobs, and files that are not there yet."""

import os

import pytest

from minicondor.macros.source import SourceError
from minicondor.model.arguments import job_arguments
from tests.files.proxies import write_proxy

TEMPLATES = """
SUBMIT_TEMPLATE_NAMES = Big Tagged
SUBMIT_TEMPLATE_Big @=end
  if ! $(1?)
    error : Big needs a size
  endif
  request_memory = $(1)
  request_cpus = $(2:2)
@end
SUBMIT_TEMPLATE_Tagged = +Tags = "$(0#): $(2+)"
"""


def test_templates(desk):
    (job,) = desk.submit("use template : Big(1GB), tagged(a, f(b,c), d)", config=TEMPLATES)
    assert (job["RequestMemory"], job["RequestCpus"], job["Tags"]) == (1024, 2, "3: f(b,c), d")
    assert job["JobSubmitFile"] == "job.sub" and not desk.warnings


@pytest.mark.parametrize(
    "lines, cause",
    [
        ("use template : Big", "SUBMIT_TEMPLATE_Big, line 2: Big needs a size"),
        ("use template : Bigg(1)", "did you mean Big?"),
        ("use role : Big", "write `use template : NAME`"),
        ("cron_minute = 60", "within 0-59"),
        ("cron_hour = noon", "not a list"),
        ("cron_month = 2\ncron_day_of_month = 30", "has such a day"),
        ("cron_minute = 0\ndeferral_time = 5", "not both"),
        ("request_memory = 2GB\nretry_request_memory = 4GB, 3GB", "must be larger"),
        ("universe = java", "main class"),
        ("checkpoint_destination = saved", "must be a URL"),
        ("x509userproxy = job.sh", "no X.509 certificate"),
        ("x509userproxy = expired", "has expired"),
        ("output = job.sh/o", "is not a folder"),
    ],
)
def test_refusals(desk, lines, cause):
    write_proxy(desk.folder / "expired", hours=-1)
    with pytest.raises(SourceError, match=r"^job\.sub, line") as refusal:
        desk.submit(lines, config=TEMPLATES)
    assert cause in str(refusal.value)


def test_shell(desk):
    (job,) = desk.submit_file("shell = echo 'a b' \"$(Item)\" | wc # -l\nqueue in (x)")
    assert [job["Cmd"], *job_arguments(job)] == ["/bin/sh", "-c", "echo 'a b' \"x\" | wc # -l"]


def test_attributes(desk):
    write_proxy(desk.folder / "proxy", hours=1)
    (job,) = desk.submit(
        "cron_minute = */5\ncron_window = 90\nretry_request_memory = 1GB, 2048\n"
        "x509userproxy = proxy\noutput_directory = results\nencrypt_input_files = a"
    )
    assert (job["CronMinute"], job["DeferralWindow"]) == ("*/5", 90)
    assert job["RetryRequestMemory"] == [1024, 2048]
    assert job["x509userproxysubject"] == "/O=Lab/CN=Ann"
    assert job["OutputDirectory"] == "results" and not desk.warnings


@pytest.mark.parametrize(
    "lines, warning",
    [
        ("transfer_input_files = job.shh", "did you mean job.sh? (the job is held unless"),
        ("input = absent", "absent does not exist"),
        ("output = absent/o", "make it before the job starts"),
        ("log = absent/l", "the events wait"),
    ],
)
def test_what_may_still_appear_gets_a_warning(desk, lines, warning):
    assert desk.submit(lines)
    assert [warning in each for each in desk.warnings] == [True]


def test_a_sweep_with_missing_inputs_gets_few_warnings(desk):
    assert len(desk.submit("input = in.$(Process)", "queue 100")) == 100
    assert len(desk.warnings) == 5


@pytest.mark.parametrize(
    "imports, lines, is_warned",
    [("numpy", "", True), ("numpy", "getenv = PATH", False), ("json", "", False)],
)
def test_a_script_that_would_find_another_python(desk, monkeypatch, imports, lines, is_warned):
    for folder in ("venv", "system"):
        (desk.folder / folder).mkdir()
        (desk.folder / folder / "python3").touch(0o755)
    monkeypatch.setattr(os, "defpath", f"{desk.folder}/system")
    desk.environ["PATH"] = f"{desk.folder}/venv"
    desk.write("job.sh", f"#!/usr/bin/env python3\nimport os\nimport {imports}\n")
    desk.submit(lines)
    cure = f"may lack numpy; add `getenv = PATH` to use {desk.folder}/venv/python3"
    assert [each.endswith(cure) for each in desk.warnings] == [True] * is_warned
