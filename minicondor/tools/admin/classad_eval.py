"""mc_classad_eval: try ClassAd expressions from the shell."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from minicondor.classad import ClassAd, ClassAdException, ClassAdSyntaxError, ExprTree, parseNext
from minicondor.macros.source import decode
from minicondor.tools.cli import Arguments, Command, Flag, UsageError, Use, warn


class _OrderedCommand(Command):
    """Each flag takes the words that follow it, so the order of the whole line is kept."""

    def parse(self, argv: Sequence[str]) -> Arguments:
        end = argv.index("--") if "--" in argv else len(argv)
        args = super().parse(argv[:end])
        return Arguments([Use("", args.words), *args.uses, Use("", list(argv[end + 1 :]))], [])


COMMAND = _OrderedCommand(
    "mc_classad_eval",
    usage="[FLAG | AD | NAME=EXPR | EXPR] ...",
    summary="Print the value of each expression, in the ad that the words before it build up.",
    flags=[
        Flag("file ad-file my-file", "add the first ad in FILE (- is stdin)", takes="FILE [...]"),
        Flag("target-file target-ad", "use the first ad in FILE as TARGET", takes="FILE [...]"),
        Flag("quiet", "from here on, print values but not the ad", takes="[...]"),
    ],
    epilogue="Example: mc_classad_eval 'Memory = 2048' 'Memory / 1024 >= 2'",
)


class _Evaluator:
    """The ads built so far, and whether they should be shown before the next value."""

    def __init__(self) -> None:
        self.ad = ClassAd()
        self.target: ClassAd | None = None
        self.quiet = False
        self.changed = True

    def add(self, attributes: ClassAd) -> None:
        self.ad.update(attributes)
        self.changed = True

    def take(self, word: str) -> None:
        if re.match(r"\s*(\w+|'[^']*')\s*=(?!=|[?!]=)", word):
            self.add(_assignments(word))
        elif isinstance(value := ClassAd({"word": ExprTree(word)})["word"], ClassAd):
            self.add(value)
        else:
            if self.changed and not self.quiet:
                print(repr(self.ad))
            self.changed = False
            print(repr(ExprTree(word).simplify(self.ad, self.target)))


def _assignments(word: str) -> ClassAd:
    try:
        return ClassAd(f"[{word}\n]")
    except ClassAdSyntaxError as error:
        if error.offset > len(word):
            raise ClassAdSyntaxError("the expression ends too soon", word, len(word)) from None
        raise ClassAdSyntaxError(error.reason, word, max(error.offset - 1, 0)) from None


def _first_ad(name: str) -> ClassAd:
    data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    text = decode(data, name, warn)
    try:
        ad = parseNext(text)
    except ClassAdSyntaxError as error:
        raise ClassAdException(f"{name}: {error}") from None
    if ad is None:
        raise ClassAdException(f"{name} holds no ad")
    return ad


@COMMAND.main
def main(args: Arguments) -> None:
    if not any(use.values for use in args.uses):
        raise UsageError("give an expression to evaluate")
    evaluator = _Evaluator()
    for flag, words, _ in args.uses:
        if flag == "quiet":
            evaluator.quiet = True
        elif flag == "file":
            evaluator.add(_first_ad(words.pop(0)))
        elif flag == "target-file":
            evaluator.target = _first_ad(words.pop(0))
        for word in words:
            evaluator.take(word)
    if evaluator.changed and not evaluator.quiet:
        print(repr(evaluator.ad))
