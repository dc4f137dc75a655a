"""`mc_submit -dry-run` against job ads recorded from HTCondor 25.7.

A case gives `submit` (job.sub), more `files`, `args`, `stdin`, `env` and `config`. It asks for
`attrs`, and for `probes`: attributes evaluated against a slot. {DIR} is the case's folder.
"""

import io
import json
import os
from pathlib import Path
from unittest import mock

import pytest

from minicondor.classad import ClassAd, ExprTree, ParserType, Value, parseAds
from minicondor.model.arguments import job_arguments
from minicondor.model.environment import job_environment
from minicondor.tools.jobs.submit import main

CASES = Path(__file__).with_name("cases.jsonl").read_text("utf-8").splitlines()
CONFIG = "FILESYSTEM_DOMAIN = pool.test\nARCH = X86_64\nOPSYS = LINUX\n"
SLOT = {
    "Arch": "X86_64",
    "OpSys": "LINUX",
    "Machine": "node1.pool.test",
    "Cpus": 8,
    "Memory": 16384,
    "Disk": 100_000_000,
    "FileSystemDomain": "pool.test",
    "HasFileTransfer": True,
}
FILE_LISTS = {"TransferInput", "TransferOutput", "TransferCheckpoint"}


def plain(value):
    if isinstance(value, Value):
        return None if value is Value.Undefined else {"error": True}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def evaluate(ad, attr, job=None, slot=None):
    target = {name: value for name, value in (SLOT | (slot or {})).items() if value is not None}
    value = plain(ExprTree(f"MY.{attr}").eval(ClassAd(job).chained_to(ad), ClassAd(target)))
    return value is True if attr == "Requirements" else value


def observe(ad, attr):
    if attr == "argv":
        return job_arguments(ad)
    if attr.partition(".")[0] == "env":
        return job_environment(ad).get(attr[4:]) if "." in attr else job_environment(ad)
    value = evaluate(ad, attr)
    if attr in FILE_LISTS and value is not None:
        return [name for name in value.split(",") if name]
    return value


def describe(text, case):
    for ad in parseAds(text, ParserType.Old):
        if "ClusterId" in ad:
            first = ad
        else:
            ad.chained_to(first)
        job = {attr: observe(ad, attr) for attr in case.get("attrs", [])}
        if "probes" in case:
            job["probes"] = [evaluate(ad, **probe) for probe in case["probes"]]
        yield job


@pytest.mark.parametrize("line", CASES, ids=lambda line: json.loads(line)["id"])
def test_case(line, tmp_path, monkeypatch, capsys):
    work = tmp_path.resolve() / "work"
    case = json.loads(line.replace("{DIR}", str(work)))
    files = {"job.sh": "#!/bin/sh\n", "job.sub": case["submit"], **case.get("files", {})}
    for name, text in files.items():
        (work / os.path.dirname(name)).mkdir(parents=True, exist_ok=True)
        if not name.endswith("/"):
            (work / name).write_bytes(text.encode())
            (work / name).chmod(0o755)
    (tmp_path / "config").write_text(CONFIG + case.get("config", ""))
    environment = {
        "PATH": os.defpath,
        "PWD": str(work),
        "MINICONDOR_POOL": str(tmp_path / "pool"),
        "MINICONDOR_CONFIG": str(tmp_path / "config"),
    }
    monkeypatch.chdir(work)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(case.get("stdin", "").encode())))
    with mock.patch.dict(os.environ, environment | case.get("env", {}), clear=True):
        status = main(["-dry-run", "-", *case.get("args", ["job.sub"])])
    printed = capsys.readouterr()

    if case["expect"] == "rejected":
        assert (status, printed.out) == (1, "")
        assert printed.err
    else:
        assert status == 0, printed.err
        jobs = list(describe(printed.out, case))
        # As text, because in Python True == 1.
        assert json.dumps(jobs, sort_keys=True) == json.dumps(case["expect"], sort_keys=True)
