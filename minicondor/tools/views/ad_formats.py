"""`-long`, `-json` and `-xml`: ads with all their attributes, sorted by name."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from minicondor.classad import ClassAd, Value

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
