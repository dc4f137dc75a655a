"""A pool that root has started, and two users with accounts of their own."""

import pytest

pytestmark = [pytest.mark.lab, pytest.mark.timeout(300)]
SECRET = "the secret"
READ_TRACE = """
import sys
from minicondor.htcondor.daemon_client import DaemonClient
from minicondor.model.jobs import JobId
from minicondor.wire.trace import OfJob, ReadTrace
for daemon in ("schedd", "collector"):
    print(DaemonClient(daemon).call(ReadTrace(OfJob(JobId(int(sys.argv[1]), 0)))))
"""


@pytest.fixture(scope="module")
def host(server):
    server.sh("minicondor up --set NUM_CPUS=4 --set MOUNT_UNDER_SCRATCH=/var/tmp")
    return server


@pytest.fixture(scope="module")
def secret(host, accounts):
    """A file of ada's that only its folder protects. It must come through every test unchanged."""
    host.sh(f"echo {SECRET} >secret; chmod 666 secret", accounts[0])
    return host.home(accounts[0]) / "secret"


@pytest.fixture(autouse=True)
def nothing_leaks(host, secret, bob):
    yield
    assert host.sh(f"cat {secret}") == SECRET
    host.sh("mc_rm -all || true")
    assert not host.sh(f"grep -rl '{SECRET}' . || true", bob)


def hold_reason(host, user, cluster):
    return host.until(f"mc_q {cluster} -constraint JobStatus==5 -af HoldReason", user=user)


@pytest.mark.parametrize("universe", ["vanilla", "local", "scheduler"])
def test_a_job_runs_as_its_owner_whoever_it_claims_to_be(host, ada, bob, universe):
    claims = {"MY.Owner": f'"{ada}"', "MY.User": '"root@server"'}
    cluster = host.submit(bob, "id -un; id -Gn", universe=universe, **claims)
    assert host.outputs(bob, cluster) == [bob, bob]
    assert host.sh(f"stat -c %U {cluster}.log {cluster}.0.out", bob).split() == [bob, bob]


def test_a_dag_and_its_scripts_run_as_their_owner(host, bob):
    host.sh(
        """printf 'executable = /usr/bin/id\\narguments = -un\\noutput = who\\nqueue' >a.sub
        printf 'JOB a a.sub\\nSCRIPT POST a /usr/bin/touch touched\\n' >a.dag
        mc_submit_dag a.dag; mc_wait -wait 100 a.dag.dagman.log""",
        bob,
    )
    assert host.sh("{ cat who; stat -c %U touched a.dag.*; } | sort -u", bob) == bob


def test_nobody_else_can_read_change_or_enter_a_job(host, ada, bob):
    job = host.submit(
        ada, "echo up; exec sleep 600", environment="KEY=hunter2", should_transfer_files="YES"
    )
    host.until(f"mc_tail {job}.0", "up", ada)
    for tool in (
        "mc_rm",
        "mc_hold",
        "mc_vacate_job",
        "mc_suspend",
        "mc_tail",
        "mc_prio +1",
    ):
        host.refused(f"{tool} {job}.0", bob)
    host.refused(f"mc_qedit {job} Cmd '\"/bin/true\"'", bob)
    host.refused(f"mc_ssh_to_job {job} true", bob)
    sandbox = host.sh(f"mc_ssh_to_job {job} pwd", ada)
    for path in (sandbox, f"{host.pool}/passwords.d", f"{host.pool}/tokens.d"):
        assert "Permission denied" in host.refused(f"ls {path}", bob)
    assert host.sh(f"mc_q {job} -af JobStatus", bob) == "2"
    assert "hunter2" in host.sh(f"mc_q {job} -long", ada)
    right, wrong = (f"-constraint 'regexp(\"{guess}\", Environment)'" for guess in ("hunter", "x9"))
    assert host.refused(f"mc_hold {right}", bob).replace("hunter", "x9") == host.refused(
        f"mc_hold {wrong}", bob
    )
    assert not host.sh(f"mc_q -allusers {right} -af ClusterId", bob)
    host.sh(f"mc_rm {job}; mc_wait {job}.log", ada)
    assert "hunter2" not in host.sh(f"mc_history {job} -long", bob)
    assert "/job-" in host.sh(f"python -c '{READ_TRACE}' {job}", ada)
    assert "/job-" not in host.sh(f"python -c '{READ_TRACE}' {job}", bob)
    assert "Running" in host.sh(f"minicondor trace {job}.0", bob)
    assert not host.sh(f"grep -rls hunter2 {host.pool} || true", bob)


@pytest.mark.parametrize(
    "attributes",
    [
        {"TransferInput": "{secret}"},
        {"TransferInput": "link"},
        {"TransferInput": "file://{secret}"},
        {"TransferInput": "{pool}/passwords.d/POOL"},
        {"In": "{secret}"},
        {"Cmd": "{secret}"},
        {"Out": "{secret}"},
        {"Out": "{secret}", "ShouldTransferFiles": "NO"},
        {"In": "link", "ShouldTransferFiles": "NO"},
        {"Iwd": "{secret.parent}"},
        {"TransferOutput": "made", "TransferOutputRemaps": "made={secret}"},
        {"TransferOutput": "made", "TransferOutputRemaps": "made=file://{secret}"},
        {"TransferOutput": "planted"},
    ],
    ids=str,
)
def test_the_pool_moves_no_file_that_the_user_could_not(host, secret, bob, attributes):
    """The attributes are edited in, since mc_submit's own checks are the user's to skip."""
    host.sh(f"ln -sf {secret} link", bob)
    script = f"cat - secret link; echo spoilt >made; ln -s {secret} planted"
    job = host.submit(bob, script, hold=True, should_transfer_files="YES")
    edits = (f"{k} '\"{v.format(secret=secret, pool=host.pool)}\"'" for k, v in attributes.items())
    host.sh(f"mc_qedit {job} {' '.join(edits)}; mc_release {job}", bob)
    assert "Permission denied" in hold_reason(host, bob, job)


def test_chirp_has_only_its_owners_rights(host, secret, bob):
    script = f"""mc_chirp fetch {secret} got || echo no; mc_chirp put $0 {secret} || echo no
        mc_chirp remove {secret} || echo no; mc_chirp put $0 mine && echo yes"""
    job = host.submit(bob, script, want_io_proxy=True, getenv="PATH", should_transfer_files="YES")
    assert host.outputs(bob, job) == ["no", "no", "no", "yes"]


def test_a_log_is_written_with_its_owners_rights(host, secret, ada, bob):
    host.sh(f"ln -sf {secret} link", bob)
    host.sh("mkdir -p open; touch open/file; chmod 666 open/file", ada)
    with host.start("cd open; echo $$; exec cat", ada) as shell:
        through_proc = f"/proc/{shell.stdout.readline().strip()}/cwd/file"
        # The sysctl is that of this host's own namespace, and one that only root may set.
        for log in (secret, "link", through_proc, "/proc/sys/kernel/domainname"):
            submit = f'executable = /bin/true\nhold = true\nMY.UserLog = "{log}"\nqueue'
            assert "Permission denied" in host.sh("mc_submit - 2>&1", bob, submit)
    assert not host.sh("cat open/file", ada)


def test_a_file_that_the_daemon_has_open_is_out_of_reach(host, secret, bob):
    script = f"""
import os
from minicondor.daemons.linux.accounts import RealAccounts, file_rights_of
from minicondor.eventlog.writer import append
held = open("{secret}")
with file_rights_of(RealAccounts().find("{bob}")):
    append(f"/proc/self/fd/{{held.fileno()}}", ["spoilt"])
"""
    assert "Permission denied: '/proc/self/fd" in host.refused(f"python - <<'END'{script}END")


def test_links_that_a_user_plants_in_the_spool_lead_nowhere(host, secret, bob):
    job = host.submit(bob, "echo made >made", flags="-spool")
    host.until(f"mc_q {job} -af JobStatus", "4", bob)
    made = host.sh(f"find {host.pool}/spool/*/{bob} -name made", bob)
    host.sh(f"ln -sf {secret} {made}", bob)
    assert "Permission denied" in host.refused(f"mc_transfer_data {job}", bob)


def test_a_user_who_scribbles_on_their_shadows_record_harms_nobody(host, bob):
    job = host.submit(bob, "echo up; exec sleep 600")
    host.until(f"mc_tail {job}.0", "up", bob)
    host.sh(f"for f in {host.pool}/run/shadow.*.process; do printf '\\377x' >$f || true; done", bob)
    host.sh("minicondor restart")
    host.until(f"grep -c ^023 {job}.log", "1", bob)


def test_a_user_administers_nothing(host, bob):
    for command in ("minicondor down", "minicondor invite", "minicondor revoke --identity root"):
        assert "Traceback" not in host.refused(command, bob)
    for command in ("mc_off", "mc_token_request_list", "mc_token_fetch -authz ADMINISTRATOR"):
        assert "ADMINISTRATOR" in host.refused(command, bob)
    assert "mc_token_fetch" in host.refused("mc_token_create -identity root", bob)


def test_strangers_get_the_accounts_that_are_set_aside(host, ada, bob):
    settings = f"--set UID_DOMAIN=other --set SLOT_USERS={ada} --set NUM_CPUS=2"
    try:
        host.sh(
            f"minicondor join --dir {host.disk}/far --name far {settings}",
            input=host.sh("minicondor invite"),
        )
        far = {"requirements": 'Machine == "far"', "should_transfer_files": "YES"}
        job = host.submit(bob, "id -un", 2, **far)
        assert host.outputs(bob, job) == [ada, ada]
    finally:
        host.sh(f"minicondor down --dir {host.disk}/far")
