r"""Reading ads from JSON, where an expression is a string of the form `"\/Expr(a + 1)\/"`."""

import json
import re
from collections.abc import Iterator

from .ad import ClassAd, ExprTree
from .errors import ClassAdException, ClassAdSyntaxError
from .limits import MAX_NESTING

_DECODER = json.JSONDecoder(strict=False)
_BETWEEN_ADS = re.compile(r"[][,\s]*")  # so that one array of ads reads like a run of objects


def read_json(text: str, offset: int) -> Iterator[tuple[ClassAd, int]]:
    while (gap := _BETWEEN_ADS.match(text, offset)) and (start := gap.end()) < len(text):
        if text[start] != "{":
            raise ClassAdSyntaxError("an ad in JSON begins with '{'", text, start)
        try:
            attributes, offset = _DECODER.raw_decode(text, start)
            ad = ClassAd({name: _revive(value) for name, value in attributes.items()})
        except json.JSONDecodeError as fault:
            raise ClassAdSyntaxError(f"bad JSON: {fault.msg}", text, fault.pos) from None
        except RecursionError:
            reason = f"the ad nests deeper than the limit of {MAX_NESTING} levels"
            raise ClassAdSyntaxError(reason, text, start) from None
        except (ValueError, KeyError, ClassAdException) as fault:
            raise ClassAdSyntaxError(f"in this ad, {fault.args[0]}", text, start) from None
        yield ad, offset


def _revive(value: object) -> object:
    match value:
        case str() if value.startswith("/Expr(") and value.endswith(")/"):
            return ExprTree(value.removeprefix("/Expr(").removesuffix(")/"))
        case list():
            return [_revive(item) for item in value]
        case dict():
            return {name: _revive(item) for name, item in value.items()}
    return value
