import subprocess
import sys

import pytest

from minicondor.errors import MinicondorError
from minicondor.tools.cli import Command, Flag, UsageError, Use

COMMAND = Command(
    "mc_demo",
    usage="[FLAG ...] [JOB ...]",
    summary="Show things.",
    flags=[
        Flag("l|ong", "whole ads"),
        Flag("limit", "at most N", takes="N"),
        Flag("constraint", "a filter", takes="EXPR"),
        Flag("compact", "one line each"),
        Flag("format", "printf", takes="FORMAT EXPR"),
        Flag("autoformat af", "values", takes="EXPR...", modifiers="jh"),
        Flag("dump", "everything", takes="[PATTERN]"),
    ],
    unsupported="goodput lo",
)


@pytest.mark.parametrize(
    ("line", "uses", "words"),
    [
        ("-l --lon 7", [Use("long", []), Use("long", [])], ["7"]),
        ("-li 3", [Use("limit", ["3"])], []),
        ("-format -%d A B", [Use("format", ["-%d", "A"])], ["B"]),
        ("1 -af:jh A B -l", [Use("autoformat", ["A", "B"], "jh"), Use("long", [])], ["1"]),
        ("-dump -dump X", [Use("dump", []), Use("dump", ["X"])], []),
        ("-20 - -- -long", [], ["-20", "-", "-long"]),
    ],
)
def test_parsing(line, uses, words):
    args = COMMAND.parse(line.split())
    assert (args.uses, args.words) == (uses, words)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-contsraint X", "did you mean -constraint?"),
        ("-co", "could mean -constraint or -compact"),
        ("-good", "-goodput is a flag of HTCondor's"),
        ("-lo", "-lo is a flag of HTCondor's"),
        ("-format %d", "must be followed by FORMAT EXPR"),
        ("-af -long", "must be followed by EXPR..."),
        ("-long:x", "nothing after a colon"),
    ],
)
def test_mistakes(line, message):
    with pytest.raises(UsageError) as caught:
        COMMAND.parse(line.split())
    assert message in str(caught.value)


def test_numbers_and_exclusive_flags():
    assert COMMAND.parse(["-limit", "1", "-limit", "2"]).integer("limit") == 2
    with pytest.raises(UsageError, match="whole number"):
        COMMAND.parse(["-limit", "few"]).integer("limit")
    with pytest.raises(UsageError, match="at least 0"):
        COMMAND.parse(["-limit", "-1"]).integer("limit", minimum=0)
    with pytest.raises(UsageError, match="together"):
        COMMAND.parse(["-long", "-compact"]).one_of("long", "compact")


def test_help_lists_every_flag(capsys):
    assert COMMAND.main(lambda args: 9)(["-h"]) == 0
    text = capsys.readouterr().out
    assert text.startswith("Usage: mc_demo [FLAG ...] [JOB ...]\n")
    assert "-autoformat, -af[:jh] EXPR..." in text
    assert all(f"-{flag.name}" in text for flag in COMMAND.flags)


@pytest.mark.parametrize(
    ("fault", "status", "said"),
    [
        (MinicondorError("no pool"), 1, "no pool\n"),
        (FileNotFoundError(2, "No such file", "x.log"), 1, "x.log: No such file\n"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_faults_end_without_a_traceback(capsys, fault, status, said):
    def body(args):
        raise fault

    assert COMMAND.main(body)([]) == status
    assert capsys.readouterr().err == said


def test_odd_bytes_pass_through_and_a_closed_pipe_is_quiet():
    program = (
        "import sys; from minicondor.tools.cli import run\n"
        "def body():\n"
        "    while True: print(sys.argv[1])\n"
        "sys.exit(run(body))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program, b"caf\xe9"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as tool:
        assert tool.stdout.readline() == b"caf\xe9\n"
        tool.stdout.close()
        assert (tool.stderr.read(), tool.wait()) == (b"", 141)


def test_a_tool_runs_with_its_output_closed(monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    assert COMMAND.main(lambda args: 1)(["-help"]) == 0
    sys.stdout.close()


@pytest.mark.parametrize("tool", ["mc_q", "minicondor"])
def test_ctrl_c_while_a_tool_is_still_importing_is_quiet(tool, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import signal, sys\n"
        "def hook(event, args):\n"
        "    if event == 'import' and args[0] == 'minicondor.tools.cli':\n"
        "        signal.raise_signal(signal.SIGINT)\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "sys.addaudithook(hook)\n"
    )
    command = [f"{sys.prefix}/bin/{tool}", "-help"]
    ended = subprocess.run(command, env={"PYTHONPATH": str(tmp_path)}, capture_output=True)
    assert (ended.returncode, ended.stderr) == (-2, b"")
