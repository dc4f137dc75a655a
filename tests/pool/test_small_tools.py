"""mc_run, mc_who and the like, and what the administrator gives to jobs, on one real pool."""

import pytest

import minicondor.htcondor as htcondor
from minicondor.htcondor import DaemonType, JobEventType, JobStatus
from minicondor.testing import Pool

MONITOR = """
for id in a b; do
    echo "SlotMergeConstraint = stringListMember(\\"$id\\", AssignedTapes)"
    echo "UptimeTapesMemoryPeakUsage = 1$(echo $id | tr ab 12)"
    echo "UptimeTapesSeconds = 0.1"
    echo "- $id"
done
printf 'SlotId = 9\\nElsewhere = true\\n- other\\nMonitored = true\\n- update:true\\n'
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for name, text in (("find", "echo 'DetectedTapes = \"a, b\"'"), ("watch", MONITOR)):
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    with Pool(
        STARTER_JOB_ENVIRONMENT="\"SITE='north pole' OWN=pool\"",
        MACHINE_RESOURCE_INVENTORY_Tapes=folder / "find",
        ENVIRONMENT_FOR_AssignedTapes="DRIVES=/^/st-/",
        STARTD_CRON_JOBLIST="watch",
        STARTD_CRON_watch_EXECUTABLE=folder / "watch",
        STARTD_CRON_watch_PERIOD="0.5",
        STARTD_CRON_watch_METRICS="SUM:Tapes, PEAK:TapesMemory",
        ENABLE_RUNTIME_CONFIG=True,
        ENABLE_PERSISTENT_CONFIG=True,
        SETTABLE_ATTRS_ADMINISTRATOR="ROOM, SHELF",
    ) as pool:
        yield pool


def test_mc_run_gives_the_output_and_the_status(shared):
    command = 'echo "$SITE $OWN $DRIVES"; echo oops >&2; exit 3'
    added = "-a", "environment = OWN=job", "-a", "request_tapes = 1"
    done = shared.run("mc_run", *added, command, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (3, "north pole job st-a\n", "oops\n")
    held = shared.run("mc_run", "-a", "on_exit_hold = true", "true", check=False)
    assert held.returncode == 1 and "the job was held" in held.stderr
    shared.wait_for_empty_queue()
    assert not list(shared.folder.glob(".mc_run.*"))
    assert len(shared.run("mc_history", "-epochs", "-af:j", "RunInstanceID").stdout.split()) >= 4


def test_a_local_job_finds_its_own_pool(shared):
    out = shared.folder / "pool.out"
    shared.wait_for(shared.submit(executable="/usr/bin/env", universe="local", output=out))
    assert f"MINICONDOR_POOL={shared.directory}" in out.read_text().splitlines()


def test_a_running_job_is_seen_with_its_own_devices_usage(shared):
    script = shared.script("wait", f"until [ -e {shared.folder}/go ]; do sleep 0.1; done")
    job = shared.submit(executable=script, request_tapes=1, requirements="Monitored")
    shared.wait_for(job, JobEventType.EXECUTE)
    shared.wait_until(lambda: shared.collector.query("Machine", "TapesMemoryUsage > 0"))
    who = shared.run("mc_who", "-af", "JobId", "TapesMemoryUsage", "Elsewhere").stdout.split()
    assert who == [str(job), "11.0", "undefined"]
    assert str(job) in shared.run("mc_who").stdout
    host = shared.collector.directQuery(DaemonType.Startd)["Machine"]
    assert shared.run("mc_status", "-direct", host, "-af", "State").stdout == "Unclaimed\nClaimed\n"
    assert shared.run("mc_reschedule", "-all").stdout.startswith('Sent "Reschedule"')
    held = shared.submit(executable="/bin/true", hold=True)
    shared.run("mc_rm", "-held")
    assert (shared.status(job), shared.status(held)) == (JobStatus.RUNNING, JobStatus.REMOVED)
    (shared.folder / "go").touch()
    assert shared.wait_for(job)["TapesMemoryUsage"] == 11
    assert shared.events(job)[-1]["TapesMemoryUsage"] == 11


@pytest.mark.parametrize(
    ("daemon", "my_type"), [(DaemonType.Startd, "Machine"), (DaemonType.Schedd, "Scheduler")]
)
def test_a_daemon_named_as_a_collector_gives_its_own_ads(shared, monkeypatch, daemon, my_type):
    monkeypatch.setenv("MINICONDOR_POOL", str(shared.directory))
    location = shared.collector.locate(daemon)
    for place in (location, location["MyAddress"]):
        assert {ad["MyType"] for ad in htcondor.Collector(place).query()} == {my_type}
        assert htcondor.Collector(place).query(my_type, "false") == []
    monkeypatch.setenv("MINICONDOR_POOL", str(shared.folder / "no-pool"))
    with pytest.raises(htcondor.HTCondorException, match=location["MyAddress"]):
        htcondor.Collector(location["MyAddress"]).query()


def test_knobs_are_set_over_the_network(shared, monkeypatch):
    monkeypatch.setenv("MINICONDOR_POOL", str(shared.directory))
    knobs = htcondor.RemoteParam(schedd := shared.collector.locate(DaemonType.Schedd))
    knobs["Room"] = "7"
    shared.run("mc_config_val", "-schedd", "-set", "shelf = top left")
    assert "SCHEDD.SHELF = top left" in (shared.directory / "settings.conf").read_text()
    assert "in quotes" in shared.run("mc_config_val", "-rset", "ROOM", "=", "8", check=False).stderr
    htcondor.send_command(schedd, htcondor.DaemonCommand.Reconfig)
    knobs.refresh()
    assert (knobs["ROOM"], knobs["SHELF"]) == ("7", "top left")
    shared.run("mc_config_val", "-schedd", "-unset", "SHELF")
    shared.run("mc_config_val", "-schedd", "-runset", "ROOM")
    shared.run("mc_reconfig")
    assert not {"ROOM", "SHELF"} & set(htcondor.RemoteParam(schedd))
    (private,) = shared.collector.query(htcondor.AdType.StartdPrivate, "PartitionableSlot")
    assert sorted(private) == ["MyAddress", "MyType", "Name"]


def test_an_administrator_works_from_python(shared, monkeypatch):
    monkeypatch.setenv("MINICONDOR_POOL", str(shared.directory))
    startd, collector = map(shared.collector.locate, (DaemonType.Startd, DaemonType.Collector))
    knobs = htcondor.RemoteParam(startd)
    assert (knobs["num_cpus"], knobs["IsStartd"], "NO_SUCH" in knobs) == ("4", "true", False)
    assert shared.run("mc_config_val", "-name", startd["Machine"], "NUM_CPUS").stdout == "4\n"
    htcondor.Startd(startd).drainJobs(reason="roof")
    assert shared.collector.query("Machine")[0]["DrainReason"] == "roof"
    htcondor.Startd().cancelDrainJobs()
    assert not shared.collector.query("Machine", "Draining")
    htcondor.Negotiator().setFactor("eve@lab", 7)
    assert ("eve@lab", 7) in [
        (a["Name"], a["PriorityFactor"]) for a in htcondor.Negotiator().getPriorities()
    ]

    token = shared.run("mc_token_create", "-identity", "eve@lab", "-authz", "READ").stdout
    context = htcondor.SecurityContext(token)
    assert htcondor.ping(collector, security=context)["MyRemoteUserName"] == "eve@lab"
    with pytest.raises(htcondor.HTCondorException, match="level WRITE"):
        htcondor.ping(collector["MyAddress"], "WRITE", context)
    htcondor.send_command(collector, htcondor.DaemonCommand.Reconfig)
    assert htcondor.ping(collector, "WRITE")["AuthMethods"] == "FS"
