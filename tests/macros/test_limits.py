"""Text that would run away is refused, and what people really write is not."""

import pytest

from minicondor.macros.reader import Reader
from minicondor.macros.source import SourceError, SourceLocation
from minicondor.macros.table import Macros


@pytest.fixture
def value_of_a(tmp_path):
    def read(*lines):
        macros = Macros(folder=tmp_path, environ={"LOOP": "$ENV(LOOP)"})
        for statement in Reader(macros, (), print).statements(
            "\n".join(lines), SourceLocation("file", 1)
        ):
            macros.define(*statement)
        return macros.get("A")

    return read


def chain(length, link, end):
    steps = (f"M{n} = " + link.replace("NEXT", f"M{n + 1}") for n in range(length))
    return ["A = $(M0)", *steps, f"M{length} = {end}"]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["A = $(B)", "B = $(A)"], "a -> b -> a"),
        (["A = $INT(A)"], "a -> a"),
        (["A = $ENV(LOOP)"], "nested more than"),
        (chain(500, "$(NEXT)", "x"), "nested more than"),
        (chain(500, "$INT(NEXT)", "1"), "nested more than"),
        (chain(60, "$(NEXT)$(NEXT)", ""), "steps to expand"),
        (chain(60, "$(NEXT)$(NEXT)", "x" * 10_000), "grows beyond"),
        (["A = x", *["A = $(A)$(A)"] * 60], "grows beyond"),
        (["A = " + "$(" * 50_000 + ")" * 50_000], "nested more than"),
    ],
    ids=range(9),
)
def test_runaway_macros(value_of_a, lines, cause):
    with pytest.raises(SourceError, match=cause) as refusal:
        value_of_a(*lines)
    assert refusal.value.place.source == "file"


def test_a_file_that_includes_itself(value_of_a, tmp_path):
    (tmp_path / "self").write_text("include : self")
    with pytest.raises(SourceError, match="self, line 1: includes are nested"):
        value_of_a("include : self")


def test_includes_that_multiply(value_of_a, tmp_path):
    for level in range(10):
        (tmp_path / str(level)).write_text(f"include ifexist : {level + 1}\n" * 10)
    (tmp_path / "10").touch()
    with pytest.raises(SourceError, match="more than 10,000 includes"):
        value_of_a("include : 0")


def test_a_file_that_is_not_text(value_of_a, tmp_path):
    (tmp_path / "program").write_bytes(b"\x7fELF\2\1\1\0\0\0")
    with pytest.raises(SourceError, match="program is not a text file"):
        value_of_a("include : program")


def test_large_honest_files(value_of_a):
    assert value_of_a(*chain(80, "$(NEXT)", "x")) == "x"
    assert value_of_a(*["A = $(A)x"] * 2000) == "x" * 2000
    assert value_of_a("A = \\", *["x\\"] * 10_000, "") == "x" * 10_000
    assert value_of_a(*["if true"] * 1000, "A = 1", *["endif"] * 1000) == "1"
    assert value_of_a("A = " + "$(" * 50_000) == "$(" * 50_000
