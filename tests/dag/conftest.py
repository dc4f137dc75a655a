from pathlib import Path

import pytest

from minicondor.dag import Options, read_dag


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def parse(tmp_path, monkeypatch, warnings):
    """Writes work.dag, and any other files, into the current folder and reads them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINICONDOR_POOL", str(tmp_path / "no pool"))

    def parse(text, files=None):
        for name, content in {"work.dag": text, **(files or {})}.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(content)
        return read_dag(Options(("work.dag",)), warnings.append)

    return parse
