"""Each lab's solution passes, and its starter code and a plausible wrong answer do not."""

import json
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from minicondor.daemons.course.labs import LABS

HERE = Path(__file__).parent
MINICONDOR = Path(sys.executable).with_name("minicondor")
FAILED_BY_THE_WRONG_ANSWER = {
    "lost-message": ["activates-twice", "runs-again"],
    "matchmaker": ["saves-memory"],
    "fair-share": ["follows-the-shares", "counts-cores"],
    "backfill": ["spends-spare-cores-once"],
    "transfer-plugin": ["downloads"],
    "leases": ["nightly-survives", "alert-restarts"],
    "runs-twice": ["runs-twice", "needs-one-fault", "names-the-bug"],
}
slow = pytest.mark.course, pytest.mark.timeout(900)


def run(*words, folder):
    return subprocess.run([MINICONDOR, *words], cwd=folder, capture_output=True, text=True)


def failures(name, folder, answer=None):
    assert run("lab", "start", name, ".", folder=folder).returncode == 0
    if answer:
        shutil.copytree(HERE / answer / name, folder, dirs_exist_ok=True)
    done = run("lab", "check", "--json", folder=folder)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    failed = [check for check in report["checks"] if not check["passed"]]
    assert (done.returncode, report["total"] - report["passed"]) == (bool(failed), len(failed))
    assert all(check["description"] and check["explanation"] for check in failed)
    return failed


every_lab = pytest.mark.parametrize("name", [pytest.param(name, marks=slow) for name in LABS])


@every_lab
def test_the_solution_passes(name, tmp_path):
    assert failures(name, tmp_path, "solutions") == []


@every_lab
def test_the_starter_code_fails_without_crashing(name, tmp_path):
    failed = failures(name, tmp_path)
    assert len(failed) >= 2
    assert not any("Error" in check["explanation"] for check in failed)


@every_lab
def test_a_wrong_answer_fails_where_it_is_wrong_and_replays(name, tmp_path):
    failed = failures(name, tmp_path, "wrong")
    assert [check["name"] for check in failed] == FAILED_BY_THE_WRONG_ANSWER[name]
    program, *words = shlex.split(failed[0]["command"])
    if failed[0]["replay"]:
        shown = run("replay", *words[1:], folder=tmp_path)
        assert failed[0]["explanation"] in shown.stdout, shown.stderr
    else:
        assert subprocess.run([program, *words], cwd=tmp_path).returncode == 1


@pytest.mark.course
def test_a_policy_that_raises_and_prints_passes_nothing(tmp_path):
    (tmp_path / "policy.py").write_text("class P:\n def negotiate(self, pool):\n  print(1); 1/0\n")
    report = json.loads(
        run("lab", "check", "--lab", "matchmaker", "--json", folder=tmp_path).stdout
    )
    assert report["passed"] == 0
    assert all("policy.py, line 3" in check["explanation"] for check in report["checks"])


@pytest.mark.course
@pytest.mark.timeout(900)
def test_the_wheel_has_the_handouts_and_no_solution(tmp_path):
    source = tmp_path / "source"
    unwanted = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
    shutil.copytree(HERE.parents[1], source, ignore=unwanted)
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path, source]
    subprocess.run(pip, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = {wheel.read(name) for name in wheel.namelist()}
    assert all(text.encode() in shipped for lab in LABS.values() for text in lab.handout().values())
    assert not any(path.read_bytes() in shipped for path in HERE.glob("solutions/*/*.*"))


def test_run_needs_no_python_on_the_path_and_gives_nothing_away(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "there is no answer.py" in run("lab", "run", folder=tmp_path).stderr
    run("lab", "start", "runs-twice", ".", folder=tmp_path)
    done = run("lab", "run", folder=tmp_path)
    assert "never ran on two hosts" in done.stderr and "leases" not in done.stdout
    answer = tmp_path / "answer.py"
    fault = 'pool.advance(5); pool.partition("worker1")'
    answer.write_text(answer.read_text().replace("pool.advance(5)", fault))
    done = run("lab", "run", folder=tmp_path)
    assert done.returncode == 0 and "leases" in done.stdout.partition("as provoke returns")[2]


@pytest.mark.course
def test_the_inner_key_of_the_wrong_value_is_a_right_answer_too(tmp_path):
    run("lab", "start", "runs-twice", ".", folder=tmp_path)
    solution = (HERE / "solutions" / "runs-twice" / "answer.py").read_text()
    (tmp_path / "answer.py").write_text(solution + 'WRONG_STATE = "ends"\n')
    assert run("lab", "check", folder=tmp_path).returncode == 0


def test_start_never_overwrites_work(tmp_path):
    (tmp_path / "policy.py").write_text("mine")
    done = run("lab", "start", "backfill", ".", folder=tmp_path)
    assert done.returncode == 1 and "exists already" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
