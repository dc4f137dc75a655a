"""A job's command line, in HTCondor's two syntaxes.

The old one, in `Args`, splits at blanks. In the new one, in `Arguments`, single quotes group, and
a doubled one inside them is literal.
"""

import re
from collections.abc import Iterable

from minicondor.classad import ClassAd
from minicondor.errors import MinicondorError

_OLD_WORD = re.compile(r"[^ \t\r\n]+")
_QUOTED = re.compile(r"'((?:[^']|'')*+)'")
_NEW_WORD = re.compile(rf"(?:{_QUOTED.pattern}|[^ \t\r\n'])++")
_NEEDS_QUOTES = re.compile(r"[ \t\r\n']|^$")


class QuotingError(MinicondorError):
    """Arguments or an environment that cannot be taken apart."""


def job_arguments(ad: ClassAd) -> list[str]:
    """The words that follow the executable's name."""
    new = ad.text("Arguments")
    if new is not None:
        return split_words(new)
    return split_old_words(ad.text("Args", ""))


def split_old_words(text: str) -> list[str]:
    return _OLD_WORD.findall(text)


def split_words(text: str) -> list[str]:
    if text.count("'") % 2:
        raise QuotingError("a single quote is not closed; a literal one is written '' in quotes")
    return [
        _QUOTED.sub(lambda quoted: quoted[1].replace("''", "'"), word[0])
        for word in _NEW_WORD.finditer(text)
    ]


def join_words(words: Iterable[str]) -> str:
    return " ".join(
        "'" + word.replace("'", "''") + "'" if _NEEDS_QUOTES.search(word) else word
        for word in words
    )
