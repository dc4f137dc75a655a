"""Parsing command lines by HTCondor's rules, from a table of flags.

    COMMAND = Command(
        "mc_rm",
        usage="[FLAG ...] JOB ...",
        summary="Remove jobs from the queue.",
        flags=[Flag("const|raint", "only jobs for which EXPR is true", takes="EXPR")],
        unsupported="debug",
    )

    @COMMAND.main
    def main(args: Arguments) -> None:
        print(args.words, args.values("constraint"))

A flag has one dash or two and may be shortened. `argparse` can express neither `-af:jh A B` nor
HTCondor's rules for shortening, and importing it would slow every tool.
"""

import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from minicondor.errors import MinicondorError
from minicondor.words import did_you_mean as nearest


class UsageError(MinicondorError):
    """The command line is invalid."""


class Flag(NamedTuple):
    """One row of a command's table.

    `spelling` is the name, then any aliases, separated by blanks. A prefix that fits only one flag
    always works; a bar marks the shortest prefix that wins even when others fit: `l|ong`.
    `takes` names the words that follow: `FORMAT EXPR` is two, `[FILE]` is one unless a flag comes
    next, and `EXPR...` is all of them up to the next flag.
    `modifiers` names what may follow a colon, as in `-af:jh`.
    """

    spelling: str
    help: str
    takes: str = ""
    modifiers: str = ""

    @property
    def names(self) -> list[str]:
        return self.spelling.replace("|", "").split()

    @property
    def name(self) -> str:
        return self.names[0]

    def is_abbreviation(self, typed: str) -> bool:
        """Whether `typed` is one of the short forms that a bar reserves for this flag."""
        return any(
            bar and typed.startswith(least) and (least + rest).startswith(typed)
            for least, bar, rest in (word.partition("|") for word in self.spelling.split())
        )

    def synopsis(self) -> str:
        names = ", ".join(f"-{name}" for name in self.names)
        return f"{names}{self.modifiers and f'[:{self.modifiers}]'} {self.takes}".rstrip()


class Use(NamedTuple):
    """One appearance of a flag, under its full name."""

    name: str
    values: list[str]
    modifiers: str = ""


class Arguments:
    """A parsed command line: the flags in the order given, and the other words."""

    def __init__(self, uses: list[Use], words: list[str]) -> None:
        self.uses = uses
        self.words = words

    def __contains__(self, name: str) -> bool:
        return any(use.name == name for use in self.uses)

    def values(self, name: str) -> list[str]:
        """The words that followed this flag, over all its appearances."""
        return [value for use in self.uses if use.name == name for value in use.values]

    def value(self, name: str) -> str | None:
        """The last word given to this flag."""
        values = self.values(name)
        return values[-1] if values else None

    def integer(self, name: str, *, minimum: int | None = None) -> int | None:
        text = self.value(name)
        if text is None:
            return None
        try:
            number = int(text)
        except ValueError:
            raise UsageError(f"-{name} needs a whole number, not {text!r}") from None
        if minimum is not None and number < minimum:
            raise UsageError(f"-{name} needs a number of at least {minimum}, not {number}")
        return number

    def expect_no_words(self, hint: str = "") -> None:
        if self.words:
            raise UsageError(f"unexpected word {self.words[0]!r}{hint and '; '}{hint}")

    def one_of(self, *names: str) -> str | None:
        """Which of these flags was given; they exclude each other."""
        given = [name for name in names if name in self]
        if len(given) > 1:
            raise UsageError(f"-{given[0]} and -{given[1]} cannot be used together")
        return given[0] if given else None

    def excludes(self, name: str, *others: str) -> None:
        """The first flag cannot go with any of the others."""
        for other in others:
            self.one_of(name, other)


class Main(Protocol):
    def __call__(self, argv: Sequence[str] | None = None, /) -> int: ...


POOL_FLAG = Flag("p|ool", "ask the collector at this place", takes="HOST[:PORT]")
_HELP = Flag("h|elp", "show this text")
_VERSION = Flag("version", "show the version")


class Command:
    """A tool's command line. `unsupported` lists the HTCondor tool's flags that it refuses."""

    def __init__(
        self,
        name: str,
        *,
        summary: str,
        usage: str = "[FLAG ...]",
        flags: Sequence[Flag] = (),
        unsupported: str = "",
        epilogue: str = "",
        ignore_case: bool = False,
    ) -> None:
        self.name = name
        self.usage = usage
        self.summary = summary
        self.flags = [*flags, _HELP, _VERSION]
        self.unsupported = unsupported.split()
        self.epilogue = epilogue
        self.ignore_case = ignore_case

    def parse(self, argv: Sequence[str]) -> Arguments:
        uses: list[Use] = []
        words: list[str] = []
        pending = list(reversed(argv))
        while pending:
            word = pending.pop()
            if word == "--":
                words += reversed(pending)
                break
            if not _is_flag(word):
                words.append(word)
                continue
            word, equals, joined = word.partition("=") if word.startswith("--") else (word, "", "")
            typed, colon, modifiers = word.removeprefix("-").removeprefix("-").partition(":")
            flag = self._find(typed.lower() if self.ignore_case else typed)
            if equals and not flag.takes:
                raise UsageError(f"-{flag.name} takes no value")
            pending += [joined] * bool(equals)
            if colon and not flag.modifiers:
                raise UsageError(f"-{flag.name} takes nothing after a colon")
            uses.append(Use(flag.name, _take_values(flag, pending), modifiers))
        return Arguments(uses, words)

    def help(self) -> str:
        import textwrap

        lines = [f"Usage: {self.name} {self.usage}".rstrip(), "", self.summary, ""]
        margin = " " * 30
        for flag in self.flags:
            head = f"  {flag.synopsis()}  ".ljust(len(margin))
            if len(head) > len(margin):
                lines.append(head.rstrip())
                head = margin
            lines += textwrap.wrap(flag.help, 100, initial_indent=head, subsequent_indent=margin)
        lines += ["", "Flags take one dash or two, and may be shortened."]
        if self.epilogue:
            lines += ["", self.epilogue.strip("\n")]
        return "\n".join(lines)

    def main(self, body: Callable[[Arguments], int | None]) -> Main:
        """Turn a function of the parsed command line into an entry point. None is exit status 0."""

        def dispatch(argv: Sequence[str]) -> int:
            try:
                args = self.parse(argv)
                if "help" in args:
                    print(self.help())
                    return 0
                if "version" in args:
                    from minicondor.htcondor import platform, version

                    print(version(), platform(), sep="\n")
                    return 0
                return body(args) or 0
            except UsageError as error:
                raise UsageError(
                    f"{self.name}: {error}\nRun '{self.name} -help' for its usage."
                ) from None

        def main(argv: Sequence[str] | None = None, /) -> int:
            status = run(lambda: dispatch(sys.argv[1:] if argv is None else argv))
            if argv is None:
                gc.freeze()  # the process is ending, and need not first collect its garbage
            return status

        main.command = self  # type: ignore[attr-defined]  # so that its flags can be listed
        return main

    def _find(self, typed: str) -> Flag:
        for flag in self.flags:
            if typed in flag.names:
                return flag
        if typed not in self.unsupported:
            for flag in self.flags:
                if flag.is_abbreviation(typed):
                    return flag
        matches = [f for f in self.flags if any(name.startswith(typed) for name in f.names)]
        refused = [name for name in self.unsupported if name.startswith(typed)]
        if typed in refused or (refused and not matches):
            name = typed if typed in refused else refused[0]
            raise UsageError(f"-{name} is a flag of HTCondor's that minicondor does not offer")
        if len(matches) == 1 and not refused:
            return matches[0]
        if matches:
            names = " or ".join(f"-{name}" for name in [*(f.name for f in matches), *refused])
            raise UsageError(f"-{typed} could mean {names}")
        known = [f"-{name}" for flag in self.flags for name in flag.names]
        raise UsageError(f"unknown flag -{typed}{did_you_mean(f'-{typed}', known)}")


def did_you_mean(typed: str, known: Sequence[str]) -> str:
    """Flags and commands are short, so a lower similarity counts as a match."""
    return nearest(typed, list(known), cutoff=0.7)


def warn(text: str) -> None:
    print(f"WARNING: {text}", file=sys.stderr)


def run(body: Callable[[], int]) -> int:
    """Run a tool and return its exit status, with no traceback for a user's error."""
    if sys.stdout is None:  # it was closed, as by `>&-`
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            # File names and arguments are bytes; those that are not UTF-8 pass through unchanged.
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        try:
            return body()
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more on its way out, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except MinicondorError as error:
        print(error, file=sys.stderr)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"{place}{error.strerror or error}", file=sys.stderr)
    return 1


def _is_flag(word: str) -> bool:
    """A lone dash and negative numbers are ordinary words."""
    return word.startswith("-") and word.lstrip("-")[:1].isalpha()


def _take_values(flag: Flag, pending: list[str]) -> list[str]:
    values = []
    for wanted in flag.takes.split():
        if "..." in wanted and "," not in wanted:  # A,B,... is one word
            while pending and pending[-1] != "--" and not _is_flag(pending[-1]):
                values.append(pending.pop())
            if not values and not wanted.startswith("["):
                raise UsageError(f"-{flag.name} must be followed by {flag.takes}")
        elif wanted.startswith("["):
            if pending and not _is_flag(pending[-1]):
                values.append(pending.pop())
        elif pending:
            values.append(pending.pop())
        else:
            raise UsageError(f"-{flag.name} must be followed by {flag.takes}")
    return values
