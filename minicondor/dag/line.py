"""One line of a DAG file, taken word by word."""

import re
from collections.abc import Iterator

from minicondor.macros.source import SourceError, SourceLocation

_WORD = re.compile(r'\s*("([^"]+)"(?!\S)|\S+)')
_INTEGER = re.compile(r"[+-]?[0-9]{1,10}")


class Line:
    """Its errors point at the word that was taken last, and show how the command is written."""

    def __init__(self, place: SourceLocation) -> None:
        self.place = place
        self.usage = ""
        self._start = self._end = 0

    @property
    def here(self) -> SourceLocation:
        return self.place._replace(column=self._start)

    def error(self, problem: str) -> SourceError:
        return SourceError(problem, self.here)

    def misuse(self, problem: str) -> SourceError:
        return self.error(f"{problem}; write `{self.usage}`")

    def peek(self) -> str:
        """The next word in capitals, or "" at the end."""
        match = _WORD.match(self.place.text, self._end)
        return match[1].upper() if match else ""

    def match(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        match = pattern.match(self.place.text, self._end)
        if not match:
            following = _WORD.match(self.place.text, self._end)
            self._start = following.start(1) if following else self._end
            raise self.misuse(f"expected {what}")
        self._start, self._end = match.start(1), match.end()
        return match

    def word(self, what: str) -> str:
        """Double quotes keep blanks in it."""
        match = self.match(_WORD, what)
        return match[2] or match[1]

    def words(self) -> Iterator[str]:
        while self.peek():
            yield self.word("a word")

    def integer(self, what: str, least: int = -(2**31), most: int = 2**31 - 1) -> int:
        word = self.word(what)
        if not _INTEGER.fullmatch(word):
            raise self.misuse(f"{what} must be a whole number")
        if not least <= int(word) <= most:
            bound = f"at least {least}" if int(word) < least else f"at most {most}"
            raise self.error(f"{what} must be {bound}")
        return int(word)

    def choice(self, *keywords: str) -> str:
        wanted = " or ".join(keywords)
        word = self.word(wanted).upper().replace("_", "-")
        if word not in keywords:
            raise self.misuse(f"expected {wanted}")
        return word

    def takes(self, keyword: str) -> bool:
        return self.peek().replace("_", "-") == keyword and bool(self.word(keyword))

    def rest(self) -> str:
        text = self.place.text[self._end :].lstrip()
        self._end = len(self.place.text)
        self._start = self._end - len(text)
        return text

    def end(self) -> None:
        if self.peek():
            raise self.misuse(f"{self.word('a word')!r} is not expected here")
