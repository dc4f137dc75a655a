"""`minicondor lab`: list the labs, start one, and run or check an answer."""

import contextlib
import json
import os
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from minicondor import __version__
from minicondor.errors import MinicondorError
from minicondor.tools.cli import Arguments, UsageError
from minicondor.tools.pool.lab import COMMAND
from minicondor.tools.views.table import printable

from .attempt import ANSWER_FILE
from .grading import Result, grade
from .labs import LABS, Lab, named_lab

MARKER = ".minicondor-lab"
"""Holds the name of the lab that a folder is for."""


@COMMAND.main
def main(args: Arguments) -> int:
    match args.words:
        case ["list"] | [] if "json" in args:
            rows = [{"name": n, "summary": s, "checks": len(c)} for n, s, c in LABS.values()]
            print(json.dumps(rows))
        case ["list"] | []:
            print(*(f"{lab.name:17}{lab.summary}" for lab in LABS.values()), sep="\n")
        case ["start", name]:
            _start(named_lab(name), Path(name))
        case ["start", name, folder]:
            _start(named_lab(name), Path(folder))
        case ["check"]:
            return _check(Path(), args)
        case ["check", folder]:
            return _check(Path(folder), args)
        case ["run", *words]:
            _run(words)
        case _:
            raise UsageError("say `list`, `start NAME [FOLDER]`, `run` or `check [FOLDER]`")
    return 0


def _start(lab: Lab, folder: Path) -> None:
    files = lab.handout() | {MARKER: f"{lab.name}\n"}
    if there := [name for name in files if os.path.lexists(folder / name)]:
        raise MinicondorError(
            f"{folder / there[0]} exists already, and is left as it is; "
            f"for a fresh copy, run `minicondor lab start {lab.name} NEW_FOLDER`"
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, "utf-8")
            if text.startswith("#!"):
                (folder / name).chmod(0o755)
    except OSError as error:
        raise MinicondorError(f"cannot write {error.filename}: {error.strerror}") from None
    print(f"Read {folder / 'README.md'}. To check your work: cd {folder}; minicondor lab check")


def _run(words: list[str]) -> NoReturn:
    """After `pipx install`, the `python3` on the PATH cannot import minicondor."""
    if not os.path.isfile(ANSWER_FILE):
        raise MinicondorError(f"there is no {ANSWER_FILE} here to run; see the lab's README.md")
    os.execv(sys.executable, [sys.executable, ANSWER_FILE, *words])


def _check(folder: Path, args: Arguments) -> int:
    if not folder.is_dir():
        raise MinicondorError(f"there is no folder {folder}")
    lab, results = named_lab(args.value("lab") or _lab_of(folder)), []
    os.chdir(folder)
    sys.path.append(os.getcwd())  # for the student's own modules
    for check in lab.checks:
        with _output_as_errors():
            results.append(result := grade(check, Path.cwd()))
        if "json" not in args:
            print(_in_words(result), flush=True)
    passed = sum(result.passed for result in results)
    if "json" in args:
        totals = {"lab": lab.name, "version": __version__, "passed": passed, "total": len(results)}
        print(json.dumps({**totals, "checks": [result._asdict() for result in results]}))
    else:
        print(f"\n{lab.name}: {passed} of {len(results)} checks passed")
    return int(passed < len(results))


def _lab_of(folder: Path) -> str:
    try:
        return (folder / MARKER).read_text("utf-8", "replace").strip()
    except OSError:
        raise MinicondorError(
            f"{folder.absolute()} is no lab's folder; go to the one that `minicondor lab start` "
            "made, or name the lab with --lab"
        ) from None


@contextlib.contextmanager
def _output_as_errors() -> Iterator[None]:
    """What the student's code prints must not end up in a grader's JSON."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def _in_words(result: Result) -> str:
    lines = [f"{'ok' if result.passed else 'FAILED':8}{result.description}"]
    for line in result.explanation.splitlines():
        lines += textwrap.wrap(printable(line), 92, break_long_words=False, break_on_hyphens=False)
    if result.command:
        lines.append(f"To see it: {result.command}")
    return "\n        ".join(lines)


if __name__ == "__main__":
    sys.exit(main())
