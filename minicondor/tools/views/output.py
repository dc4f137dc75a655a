"""The flags with which mc_q, mc_status and mc_history print ads instead of a table."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from minicondor.classad import ClassAd, Value
from minicondor.tools.cli import Arguments, Flag, UsageError
from minicondor.tools.views.autoformat import Fields
from minicondor.tools.views.table import screen_width
from minicondor.words import split_list

_XML_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def xml(ad: ClassAd, indent: str = "") -> str:
    inner = indent + "    "
    rows = [f'{inner}<a n="{name}">{_xml_value(value, inner)}</a>\n' for name, value in ad.items()]
    return f"<c>\n{''.join(rows)}{indent}</c>"


def _xml_value(value: object, indent: str) -> str:
    match value:
        case bool():
            return f'<b v="{"t" if value else "f"}"/>'
        case int():
            return f"<i>{value}</i>"
        case float():
            return f"<r>{value:.15E}</r>"
        case Value():
            return "<un/>" if value is Value.Undefined else "<er/>"
        case list():
            return f"<l>{''.join(_xml_value(item, indent) for item in value)}</l>"
        case ClassAd():
            return xml(value, indent)
    tag = "s" if isinstance(value, str) else "e"
    return f"<{tag}>{str(value).translate(_XML_ESCAPES)}</{tag}>"


def _json_line(ad: ClassAd) -> str:
    return "".join(line.lstrip(" ") for line in ad.printJson().split("\n"))


class Form(NamedTuple):
    write: Callable[[ClassAd], str]
    opening: str = ""
    between: str = ""
    closing: str = ""


FORMS = {
    "long": Form(ClassAd.printOld),
    "new": Form(repr, "{\n", ",\n", "}\n"),
    "json": Form(ClassAd.printJson, "[\n", ",\n", "]\n"),
    "jsonl": Form(_json_line),
    "xml": Form(
        xml,
        '<?xml version="1.0"?>\n<!DOCTYPE classads SYSTEM "classads.dtd">\n<classads>\n',
        closing="</classads>\n",
    ),
}


def whole_ads(ads: Sequence[ClassAd], form: Form, attributes: Sequence[str]) -> Iterator[str]:
    yield form.opening
    shown = (ad.project(sorted(attributes or ad, key=str.lower)) for ad in ads)
    for number, text in enumerate(filter(None, map(form.write, shown))):
        yield f"{form.between if number else ''}{text}\n"
    yield form.closing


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
    """What those flags ask for. It is false if the tool should print its usual table."""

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
