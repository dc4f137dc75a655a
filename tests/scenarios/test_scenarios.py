"""Shell scripts that use the `condor_` commands, each beside the output that it must give.

Most outputs were recorded from HTCondor 23.9. Those under defaults, execution, files, scheduling,
survival, sweeps and typing are specified instead: there we mean to do better. A `# pool:` line sets
knobs.
"""

import shlex
from pathlib import Path

import pytest

from minicondor.testing import Pool

HERE = Path(__file__).parent


def knobs_of(script):
    lines = (line for line in script.read_text().splitlines() if line.startswith("# pool:"))
    words = (word.replace("\\n", "\n") for line in lines for word in shlex.split(line)[2:])
    return dict(word.split("=", 1) for word in words)


@pytest.mark.scenario
@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    "script", sorted(HERE.glob("*/*.sh")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_scenario(script):
    with Pool(timeout=180, **knobs_of(script)) as pool:
        result = pool.run("bash", "-c", '. "$1"; . "$2"; exit 0', "-", HERE / "lib.sh", script)
        assert result.stdout == script.with_suffix(".out").read_text(), result.stderr
        assert "BUG" not in pool.logs()
