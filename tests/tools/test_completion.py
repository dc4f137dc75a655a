import os
import shutil
import subprocess
import sysconfig

import pytest

from minicondor.tools.pool.completion import completions


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("minicondor re", ["restart", "reserve", "report", "rerun", "revoke", "replay"]),
        ("minicondor help do", ["down", "doctor"]),
        ("minicondor up --f", ["--foreground"]),
        ("minicondor up --set num_cp", ["NUM_CPUS="]),
        ("minicondor up --unset NUM_CP", ["NUM_CPUS"]),
        ("minicondor glidein ", ["slurm", "htcondor"]),
        ("  /opt/bin/mc_q 12 -better", ["-better-analyze"]),
        ("mc_config_val COLLECTOR_HO", ["COLLECTOR_HOST"]),
        ("mc_submit job", []),
        ("minicondor up --dir ", []),
        ("minicondor shell -- ls -", []),
        ("minicondor nonsense -", []),
        ("mc_q", []),
    ],
)
def test_what_a_line_may_become(line, expected):
    assert list(completions(line)) == expected


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_asks_for_them():
    script = """eval "$(minicondor completion bash)"; complete -p mc_q
        COMP_LINE='mc_q -better 12' COMP_POINT=12; _minicondor; echo "${COMPREPLY[@]}" """
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    said = subprocess.check_output(["bash", "-ec", script], env={"PATH": path}, text=True)
    assert said == "complete -o default -F _minicondor mc_q\n-better-analyze\n"
