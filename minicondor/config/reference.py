"""Prints docs/knobs.md: `python -m minicondor.config.reference > docs/knobs.md`."""

from minicondor.config.knob import Knob
from minicondor.config.table import SECTIONS

_INTRODUCTION = """\
# Knobs

Generated from the knob table: `python -m minicondor.config.reference > docs/knobs.md`

Every setting that minicondor reads. [Configuration](configuration.md) says how to set them. In a
name, `<N>` stands for a number and any other `<WORD>` for a name.
"""


def reference() -> str:
    lines = [_INTRODUCTION]
    for docstring, knobs in SECTIONS.items():
        title = docstring.partition("\n")[0].rstrip(".")
        lines += [f"## {title}\n", "| Knob | Kind | Default | Meaning |", "|---|---|---|---|"]
        lines += [*map(_row, knobs), ""]
    return "\n".join(lines)


def _row(knob: Knob) -> str:
    default = f"`{' '.join(knob.default.split())}`" if knob.default else ""
    cells = [f"`{knob.name}`", knob.kind.value, default, knob.help]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    print(reference(), end="")
