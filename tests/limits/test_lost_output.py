"""Faults of a sandbox that only a small disk, or an ordinary user, can show."""

import os
import subprocess

import pytest

SUBMIT = """
    printf '#!/bin/sh\\n%s\\n' "$JOB" >job.sh; chmod +x job.sh
    mc_submit executable=job.sh output=out log=log should_transfer_files=YES -queue 1 >&2
    until grep -qE '^0(05|12) ' log; do sleep 0.1; done
"""
UP = "minicondor up --set DOCKER= --set SINGULARITY="


def test_stdout_that_a_full_execute_folder_cut_short_holds_the_job(tmp_path):
    if subprocess.run("unshare -Urm true", shell=True, capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    script = f"""
        mkdir execute; mount -t tmpfs -o size=4m tmpfs execute
        trap 'minicondor down >&2' EXIT
        {UP} --set EXECUTE=$PWD/execute >&2
        JOB='head -c 5M /dev/zero; exit 0'
        {SUBMIT}
        mc_q -af HoldReasonCode HoldReasonSubCode ExitCode HoldReason
    """
    result = subprocess.run(
        ["unshare", "-Urm", "timeout", "60", "bash", "-ec", script],
        cwd=tmp_path,
        env=os.environ | {"MINICONDOR_POOL": f"{tmp_path}/pool"},
        capture_output=True,
        text=True,
    )
    assert result.stdout.startswith("12 28 0 "), result.stderr
    assert "the execute folder is full" in result.stdout
    assert (tmp_path / "out").stat().st_size > 1 << 20


def test_a_job_that_locks_its_sandbox_still_delivers(unprivileged):
    job = "JOB='echo said; echo made >result; chmod 0 _condor_stdout .'"
    result = unprivileged.run(f"{UP} >&2\n{job}\n{SUBMIT}\ncat out result")
    assert result.stdout == "said\nmade\n", result.stderr
