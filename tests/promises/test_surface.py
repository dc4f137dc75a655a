"""What a release offered, every later one offers."""

import runpy
from pathlib import Path

import minicondor

HERE = Path(__file__).parent
TODAY = runpy.run_path(HERE / "surface.py")


def test_nothing_that_was_promised_is_gone():
    promised = set((HERE / "surface.txt").read_text().splitlines())
    assert len(promised) > 1000
    assert promised - TODAY["surface"]() == set()


def test_every_exported_name_is_in_the_manual():
    names = {label.rpartition(".")[2] for label, _ in TODAY["exported"]()}
    assert names - TODAY["DOCUMENTED"] == set()


def test_every_command_is_in_the_manual():
    commands = {line for line in TODAY["commands"]() if " -" not in line}
    assert {command for command in commands if command not in TODAY["DOCS"]} == set()


def test_only_the_public_packages_have_an_all():
    top = Path(minicondor.__file__).parent
    files = [*top.rglob("*.py"), *(top.parent / "daemons").rglob("*.py")]
    having = {path.parent.name for path in files if "\n__all__ = " in path.read_text()}
    assert having == {"minicondor", *(name.rpartition(".")[2] for name in TODAY["PACKAGES"])}
