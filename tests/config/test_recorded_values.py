"""`mc_config_val` against answers recorded from HTCondor 25.7.

A case gives `config` (main.conf), more `files` and `env`, and an answer for each of its `queries`:
what is printed, or null for "Not defined". {DIR} is the case's folder.
"""

import json
import os
from pathlib import Path
from unittest import mock

import pytest

from minicondor.tools.admin.config_val import main

CASES = Path(__file__).with_name("cases.jsonl").read_text("utf-8").splitlines()


@pytest.mark.parametrize("line", CASES, ids=lambda line: json.loads(line)["id"])
def test_case(line, tmp_path, monkeypatch, capsys):
    case = json.loads(line.replace("{DIR}", str(tmp_path)))
    for name, text in {"main.conf": case["config"], **case.get("files", {})}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        (tmp_path / name).chmod(0o755)
    monkeypatch.chdir(tmp_path)
    environment = {
        "MINICONDOR_POOL": str(tmp_path / "pool"),
        "MINICONDOR_CONFIG": str(tmp_path / "main.conf"),
    }

    def ask(query):
        with mock.patch.dict(os.environ, environment | case.get("env", {}), clear=True):
            status = main(query.split())
        printed = capsys.readouterr()
        if status == 0:
            return printed.out.removesuffix("\n")
        return None if "Not defined" in printed.err else "rejected"

    expected = ["rejected"] if case["expect"] == "rejected" else case["expect"]
    assert [ask(query) for query in case["queries"]] == expected
