"""The flags with which mc_q, mc_status and mc_history print ads instead of a table."""

import sys
from collections.abc import Sequence

from minicondor.classad import ClassAd
from minicondor.tools.cli import Arguments, Flag, UsageError
from minicondor.tools.views.ad_formats import FORMS, whole_ads
from minicondor.tools.views.autoformat import Fields
from minicondor.tools.views.table import screen_width
from minicondor.words import split_list

_MODIFIERS = "jlhVr,tng"

OUTPUT_FLAGS = [
    Flag(
        "autof|ormat af",
        "print these values: j after the job id, l with labels, h under headings, V with strings "
        "quoted, r unevaluated; between them a comma, t a tab, n a new line; g a gap between ads",
        takes="EXPR...",
        modifiers=_MODIFIERS,
    ),
    Flag("f|ormat", "print a value as printf would; may be repeated", takes="FORMAT EXPR"),
    Flag("l|ong", f"print whole ads; FORM is one of {', '.join(FORMS)}", modifiers="FORM"),
    Flag("js|on", "print whole ads as a JSON list"),
    Flag("jsonl", "print whole ads as JSON, one on each line"),
    Flag("xml", "print whole ads as XML"),
    Flag("at|tributes", "the attributes that -long, -json and -xml print", takes="A,B,..."),
    Flag("w|ide", "cut rows at WIDTH, or never, not at the terminal's edge", modifiers="WIDTH"),
]


class Output:
    """What those flags ask for. It is false if they leave the tool to its table."""

    def __init__(self, args: Arguments, target: ClassAd | None = None) -> None:
        uses = [use for use in args.uses if use.name in ("autoformat", "format")]
        self._fields = Fields(uses, _MODIFIERS, target) if uses else None
        self._attributes = split_list(" ".join(args.values("attributes")))
        self._form = ""
        self.width = screen_width()
        for use in args.uses:
            if use.name in FORMS:
                # A plain -long beside -json or -xml only says the same thing again.
                self._form = use.modifiers or (self._form if use.name == "long" else "") or use.name
            elif use.name == "wide":
                if use.modifiers and not use.modifiers.isdecimal():
                    raise UsageError(f"-wide takes a number after its colon, not {use.modifiers!r}")
                self.width = int(use.modifiers or 0) or None
        if self._form and self._form not in FORMS:
            raise UsageError(f"-long has no form {self._form!r}; it has {', '.join(FORMS)}")
        if self._fields and self._form:
            self._attributes += self._fields.attributes
        elif self._attributes and not self._form:
            print("-attributes has no effect without -long, -json or -xml", file=sys.stderr)

    def __bool__(self) -> bool:
        return bool(self._form or self._fields)

    def projection(self) -> list[str] | None:
        if self._fields and not self._form:
            return self._fields.attributes or ["MyType"]
        return self._attributes or None

    def show(self, ads: Sequence[ClassAd], *, as_history: bool = False) -> None:
        """HTCondor's history tool prints as it reads, so its output opens before any ad."""
        if self._form:
            if ads or as_history or self._form == "xml":
                sys.stdout.writelines(whole_ads(ads, FORMS[self._form], self._attributes))
        elif self._fields:
            sys.stdout.write("".join(self._fields.lines(ads, look_ahead=not as_history)))
