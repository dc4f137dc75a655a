"""Jobs whose files go through the schedd's spool."""

import contextlib
import getpass

import pytest

from minicondor.config import load_config
from minicondor.errors import MinicondorError
from minicondor.htcondor import Submit
from minicondor.model.jobs import JobId, JobStatus
from minicondor.security.keys import POOL, Keyring
from minicondor.security.private_files import write_private
from minicondor.security.tokens import issue_token


def submit(pool, script, count=1, **commands):
    description = Submit(executable=pool.script("job.sh", script), log="log", **commands)
    with contextlib.chdir(pool.folder):
        result = pool.schedd.submit(description, count, spool=True)
    return result, JobId(result.cluster(), 0)


def test_spool_and_retrieve(site):
    (site.folder / "in").mkdir()
    (site.folder / "in/data").write_bytes(b"x" * 6_000_000)
    result, job = submit(
        site,
        "mkdir -p a/b; cp in/data a/b/copy; wc -c <in/data >size; echo said",
        output="out",
        transfer_input_files="in",
        transfer_output_files="a/b/copy, size",
        transfer_output_remaps='"size = sizes/$(Process)"',
        preserve_relative_paths=True,
        leave_in_queue="StageOutFinish =?= undefined",
    )
    assert site.ad(job)["HoldReasonCode"] == 16
    site.schedd.spool(result)
    (site.folder / "in/data").unlink()
    site.wait_for(job)
    assert not (site.folder / "out").exists()
    site.schedd.retrieve(job.cluster)
    assert (site.folder / "out").read_text() == "said\n"
    assert (site.folder / "sizes/0").read_text() == "6000000\n"
    assert (site.folder / "a/b/copy").stat().st_size == 6_000_000
    site.wait_until(lambda: not list(site.directory.glob(f"spool/*/*/{job}")))
    assert "Job terminated" in (site.folder / "log").read_text()


def test_fetched_outputs_replace_neither_the_log_nor_stdout(site):
    result, job = submit(site, "echo said; echo mine | tee log >out", output="out")
    site.schedd.spool(result)
    site.wait_for(job)
    site.schedd.retrieve(job.cluster)
    assert (site.folder / "out").read_text() == "said\n"
    assert "Job terminated" in (site.folder / "log").read_text()
    assert [path.read_text() for path in site.folder.glob("*.sandbox")] == ["mine\n"] * 2


def test_a_schedd_that_is_reached_by_address_keeps_the_log_until_it_is_fetched(site):
    config, user = load_config(site.schedd.peer.pool, environ={}), getpass.getuser()
    token = issue_token(
        POOL,
        Keyring(config).key(POOL),
        issuer=config.text("TRUST_DOMAIN"),
        identity=f"{user}@{config.text('UID_DOMAIN')}",
        now=site.now(),
    )
    write_private(config.path("SEC_TOKEN_DIRECTORY") / user, f"{token.reveal()}\n".encode())
    remote = "-addr", site.run("mc_status", "-schedd", "-af", "MyAddress").stdout.strip()
    text = "executable = /bin/echo\narguments = $(Step)\noutput = out$(Step)\nlog = log\nqueue 2"
    said = site.run("mc_submit", "-spool", "-terse", *remote, "-", input=text).stdout
    cluster = int(said.partition(".")[0])
    for proc in range(2):
        site.wait_for(JobId(cluster, proc))
    assert not list(site.folder.iterdir())
    for _ in range(2):
        site.run("mc_transfer_data", *remote, cluster)
    assert (site.folder / "out1").read_text() == "1\n"
    log = (site.folder / "log").read_text()
    assert (log.count("Job submitted"), log.count("Job terminated.")) == (2, 2)


def test_a_job_submitted_on_hold_stays_held_and_has_nothing_to_fetch(site):
    result, job = submit(site, "true", hold=True)
    with pytest.warns(UserWarning, match="was not spooled"):
        site.schedd.retrieve(job)
    site.schedd.spool(result)
    site.schedd.spool(result)
    assert (site.status(job), site.ad(job)["HoldReasonCode"]) == (JobStatus.HELD, 15)


def test_what_cannot_be_spooled_is_refused(site):
    with pytest.raises(MinicondorError, match="vanilla"):
        submit(site, "true", universe="local")
    text = "executable = /bin/true\ntransfer_input_files = absent\nqueue"
    refused = site.run("mc_submit", "-spool", "-disable", "-", input=text, check=False)
    assert refused.returncode == 1 and "absent" in refused.stderr
    assert not site.schedd.query('TransferInput == "absent"')
