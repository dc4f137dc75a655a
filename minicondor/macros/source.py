"""Where text comes from, and errors that point back at it."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from minicondor.errors import MinicondorError

Warn = Callable[[str], None]

MAX_FILE_BYTES = 256 << 20
CURLY_QUOTES = "\u2018\u2019\u201c\u201d\u201e"
COMMENT_IS_KEPT = "the text after # is part of the value, not a comment"
_EXCERPT_WIDTH = 100
_STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\])*"|\([^()]*\)|((?<!\S)#)')


class SourceLocation(NamedTuple):
    """A spot in a file. `line` is 0 for text that has no lines, such as a command-line option."""

    source: str
    line: int = 0
    text: str = ""
    column: int = 0

    def __str__(self) -> str:
        return f"{self.source}, line {self.line}" if self.line else self.source

    def at(self, fragment: str) -> "SourceLocation":
        """The next occurrence of `fragment` in the line, if it has one."""
        found = self.text.find(fragment, self.column)
        return self._replace(column=found) if found >= 0 else self

    def excerpt(self) -> str:
        """The line, or as much of it as fits a terminal, above a caret."""
        start = max(0, self.column - _EXCERPT_WIDTH * 2 // 3)
        shown = self.text[start : start + _EXCERPT_WIDTH]
        shown = "".join(char if char.isprintable() else " " for char in shown)
        return f"    {shown}\n    {' ' * (self.column - start)}^"


class SourceError(MinicondorError):
    """A mistake in a file. Code that cannot know the place leaves it to a caller that does."""

    def __init__(self, problem: str, place: SourceLocation | None = None) -> None:
        super().__init__(problem)
        self.problem = problem
        self.place = place

    def __str__(self) -> str:
        if self.place is None:
            return self.problem
        excerpt = f"\n{self.place.excerpt()}" if self.place.text else ""
        return f"{self.place}: {self.problem}{excerpt}"


def not_portable(place: SourceLocation, what: str) -> str:
    """The warning for something that we read as its writer meant it, and HTCondor would not."""
    return f"{place}: not portable to HTCondor: {what}"


def without_comment(text: str, place: SourceLocation, warn: Warn) -> str:
    """Cut a `# comment` from a value that cannot contain one. Quotes and brackets protect it."""
    if "#" in text:
        for match in _STRING_OR_COMMENT.finditer(text):
            if match[1]:
                warn(not_portable(place, "a comment after a value; give it a line of its own"))
                return text[: match.start()].rstrip()
    return text


def has_comment(text: str) -> bool:
    """Whether a value that may contain a `#` has one that looks like a comment's."""
    return "#" in text and any(
        match[1] and text[match.end() : match.end() + 1] in (" ", "\t") and match.start() > 0
        for match in _STRING_OR_COMMENT.finditer(text)
    )


def without_quotes(name: str, place: SourceLocation, warn: Warn) -> str:
    """A file's name, less the quotes that a shell would have wanted."""
    if name[:1] in tuple(CURLY_QUOTES):
        raise SourceError("these are curly quotes; a file name takes none", place.at(name))
    if len(name) < 3 or name[0] not in "\"'" or name[-1] != name[0]:
        return name
    warn(not_portable(place, "a file name takes no quotes, even if it has blanks"))
    return name[1:-1]


def decode(data: bytes, source: str, warn: Warn) -> str:
    """Bytes that are not UTF-8 survive, because they may be part of a file's name."""
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding, "surrogateescape")
    except UnicodeError:
        raise SourceError(f"{source} is not a text file; save it as UTF-8") from None
    if "\0" in text:
        raise SourceError(f"{source} is not a text file (it holds NUL bytes); save it as UTF-8")
    if encoding != "utf-8":
        warn(not_portable(SourceLocation(source), "save it as UTF-8 without a byte-order mark"))
    return text


def read_file(name: str, folder: Path, warn: Warn) -> str:
    try:
        with open(folder / name, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise SourceError(f"cannot read {name}: {reason}") from None
    if len(data) > MAX_FILE_BYTES:
        raise SourceError(f"{name} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return decode(data, name, warn)


def command_output(command: str, folder: Path, environ: Mapping[str, str], warn: Warn) -> str:
    """Run a command, without a shell, for the text that it prints."""
    import shlex
    import subprocess

    try:
        words = shlex.split(command)
        if not words:
            raise SourceError("the command to run is missing")
        done = subprocess.run(
            words, cwd=folder, env=environ, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        )
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise SourceError(f"cannot run `{command}`: {reason}") from None
    if done.returncode:
        raise SourceError(f"`{command}` failed with status {done.returncode}")
    return decode(done.stdout, f"the output of `{command}`", warn)


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, this leaves a form feed or U+2028 inside its line."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def escape_macros(text: str) -> str:
    return text.replace("$", "$(DOLLAR)")


def assignment(name: str, value: str) -> str:
    """The statement that gives a macro this value, which may have many lines."""
    if len(split_lines(value)) == 1:
        return f"{name} = {value}"
    tag = "end"
    while f"@{tag}" in value:
        tag += "_"
    return f"{name} @={tag}\n{value}\n@{tag}"


class Lines(Iterator[SourceLocation]):
    """A file's logical lines: trimmed, joined at a final backslash, less comments and blanks."""

    def __init__(self, text: str, start: SourceLocation) -> None:
        self._source = start.source
        self._numbered = start.line > 0
        self._physical = enumerate(split_lines(text), start.line)

    def __next__(self) -> SourceLocation:
        pieces: list[str] = []
        first = 0
        for number, physical in self._physical:
            line = physical.strip()
            if line.startswith("#") or not (line or pieces):
                continue
            first = first or number
            pieces.append(line.removesuffix("\\"))
            if not line.endswith("\\"):
                break
        if not pieces:
            raise StopIteration
        return SourceLocation(
            self._source, first if self._numbered else 0, "".join(pieces).rstrip()
        )
