"""Each lesson's `sh` blocks run in one shell, and print what the `text` block after each shows."""

import contextlib
import os
import re
import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest

from minicondor.config import PoolFolder
from minicondor.tools.lifecycle.shutdown import stop_pool

FOLDER = Path(__file__).parents[2] / "docs" / "lessons"
LESSONS = sorted(FOLDER.glob("[0-9]*.md"))
BLOCK = re.compile(r"^```sh\n(.*?)^```\n(?:```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
DIVIDER = "=== the next block ==="


def run(script, folder):
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(("MINICONDOR_", "_CONDOR_"))
    }
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    environment |= {"TMPDIR": str(folder), "HOME": str(folder), "PATH": path, "COLUMNS": "200"}
    with (folder / "printed").open("w+") as printed:
        shell = subprocess.Popen(
            ["bash", "-e", "-c", script],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=printed,
            start_new_session=True,
        )
        with contextlib.suppress(subprocess.TimeoutExpired):
            shell.wait(100)
        if shell.returncode is None:
            os.killpg(shell.pid, signal.SIGKILL)
        left_running = [
            pool for pool in map(PoolFolder, folder.glob("*/pool")) if pool.is_running()
        ]
        for pool in left_running:
            stop_pool(pool)
        printed.seek(0)
        output = printed.read()
    assert shell.wait() == 0 and not left_running, output
    return output


@pytest.mark.lessons
@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_goes_as_it_is_told(lesson, tmp_path):
    blocks = BLOCK.findall(lesson.read_text())
    output = run(f"echo '{DIVIDER}'\n".join(commands for commands, _ in blocks), tmp_path)
    for (_, shown), printed in zip(blocks, output.split(DIVIDER), strict=True):
        lines = (" ".join(line.split()) for line in printed.splitlines())
        for wanted in shown.splitlines():
            pattern = ".*".join(re.escape(part.strip()) for part in wanted.split("..."))
            assert any(re.fullmatch(pattern, line) for line in lines), f"{wanted}\n\n{printed}"


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_is_listed_is_all_run_and_points_at_code_that_exists(lesson):
    text = lesson.read_text()
    assert f"({lesson.name})" in (FOLDER / "README.md").read_text()
    assert "```" not in BLOCK.sub("", text)
    targets = re.findall(r"\]\(([^)#]+)", text)
    assert any(target.endswith(".py") for target in targets)
    assert [target for target in targets if not (FOLDER / target).exists()] == []
