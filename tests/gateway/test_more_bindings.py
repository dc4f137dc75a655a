"""The real bindings beyond the queue's everyday calls: spooling, factories, daemons, accounts."""

import pytest

from minicondor.model.jobs import JobId, JobStatus

pytestmark = pytest.mark.htcondor_clients


def test_files_of_every_size_and_folders_are_spooled_and_retrieved(client, pool):
    client("""
        from pathlib import Path
        os.makedirs("spooled/tree/deep"), os.mkdir("spooled/logs"), os.chdir("spooled")
        sizes = [0, 1, 256 << 10, (256 << 10) + 1, (3 << 20) + 5]
        files = {f"deep/{size}": os.urandom(size) for size in sizes}
        for name, data in files.items():
            Path("tree", name).write_bytes(data)
        Path("job").write_text("#!/bin/sh\\ncp -r tree copy; echo out; echo err >&2; echo r >r\\n")
        os.chmod("job", 0o755)
        result = schedd.submit(Submit({
            "executable": "job", "transfer_input_files": "tree", "transfer_output_files": "copy,r",
            "output": "logs/out", "error": "err", "transfer_output_remaps": '"r = logs/renamed"',
        }), spool=True)
        ours = f"ClusterId == {result.cluster()}"
        assert "no outputs" in refusal(schedd.retrieve, ours)
        schedd.spool(result)
        wait_until(lambda: schedd.query(ours + " && JobStatus == 4"))
        assert os.listdir("logs") == []
        schedd.retrieve(ours)
        assert {name: Path("copy", name).read_bytes() for name in files} == files
        texts = [Path(name).read_text() for name in ("logs/out", "err", "logs/renamed")]
        assert texts == ["out\\n", "err\\n", "r\\n"]
    """)


def test_a_job_whose_input_is_missing_stays_held(client):
    client("""
        open("vanishing", "w").close()
        result = schedd.submit(sleeper(transfer_input_files="vanishing"), spool=True)
        os.remove("vanishing")
        assert "vanishing" in refusal(schedd.spool, result)
        (ad,) = schedd.query()
        assert ad["HoldReasonCode"] == 16 and "StageInFinish" not in ad
        assert "can be spooled" in refusal(schedd.submit, sleeper(universe="local"), spool=True)
    """)


def test_jobs_materialize_late_as_they_would_have_been_submitted(client):
    client("""
        os.environ["INHERITED"] = "yes"
        os.makedirs("streams", exist_ok=True)
        commands = {
            "executable": "/bin/sleep", "arguments": '"$(word) $(Step) $INT(double)"',
            "double": "$(Process) * 2", "output": "streams/out.$(Process)", "error": "streams/err",
            "should_transfer_files": "YES", "transfer_input_files": "/bin/$(word)",
            "environment": '"WORD=$(word)"', "getenv": "INHERITED", "request_memory": "$(size)",
            "MY.Word": '"$(word)"', "log": "log.$(Cluster).$(Row)", "hold": "true",
        }
        items = [{"word": "ls", "size": "10"}, {"word": "cat", "size": "1GB"}]
        result = schedd.submit(Submit(dict(commands, max_idle=9)), count=2, itemdata=iter(items))
        assert result.num_procs() == 4
        jobs = schedd.query()
        assert [ad["Arguments"] for ad in jobs] == ["ls 0 0", "ls 1 2", "cat 0 4", "cat 1 6"]
        assert [ad["Out"] for ad in jobs] == [f"streams/out.{n}" for n in range(4)]
        last = jobs[3]
        assert (last["Word"], last["RequestMemory"], last["JobStatus"]) == ("cat", 1024, 5)
        assert (last["TransferInput"], last["Err"]) == ("/bin/cat", "streams/err")
        assert not last.get("TransferOutputRemaps")
        assert sorted(last["Environment"].split()) == ["INHERITED=yes", "WORD=cat"]
        assert last["UserLog"] == os.path.abspath(f"log.{result.cluster()}.1")
    """)


def test_a_factory_keeps_its_limit_and_runs_every_job(client, pool):
    cluster = client("""
        schedd.submit(sleeper(max_materialize=2, hold="true"), count=5)
        assert len(schedd.query()) == 2
        (idle,) = schedd.query(f"ClusterId == {schedd.submit(sleeper(max_idle=7)).cluster()}")
        assert idle["JobMaterializeMaxIdle"] == 7
        echo = {"executable": "/bin/echo", "arguments": "$(Item)", "output": "late.$(Process)"}
        result = schedd.submit(Submit(dict(echo, max_materialize=1)), itemdata=iter("abc"))
        print(result.cluster())
        varied = sleeper(max_idle=1, max_retries="$(Process)", success_exit_code=3)
        schedd.submit(varied, count=2)
        mixed = sleeper(max_idle=1, retry_until="$(Process)", success_exit_code=3)
        assert "cannot vary" in refusal(lambda: schedd.submit(mixed, count=2))
    """)
    pool.wait_until(lambda: len(pool.schedd.history(f"ClusterId == {cluster}", [])) == 3)
    assert [(pool.folder / f"late.{proc}").read_text() for proc in range(3)] == [
        "a\n",
        "b\n",
        "c\n",
    ]


def test_jobs_that_ask_for_deferral_or_encryption_find_a_slot(client):
    client("""
        open("private", "w").close()
        files = dict(transfer_input_files="private", encrypt_input_files="private")
        schedd.submit(sleeper(should_transfer_files="YES", **files))
        schedd.submit(sleeper(deferral_time=int(time.time()) + 3, deferral_window=600))
        schedd.submit(sleeper(cron_minute="*", cron_window=600))
        wait_until(lambda: len(schedd.query("JobStatus == 2")) == 3)
    """)


def test_a_running_job_shows_in_claims_and_accounts_and_leaves_an_epoch(client):
    client("""
        wait_until(lambda: schedd.get_claims() == [])
        cluster = schedd.submit(sleeper()).cluster()
        (claim,) = wait_until(lambda: schedd.get_claims("Activity == \\"Busy\\""))
        assert (claim["MyType"], claim["JobId"]) == ("Machine", f"{cluster}.0")
        assert [ad["Name"] for ad in schedd.get_claims(projection=["Name"])] == [claim["Name"]]
        assert schedd.get_claims("false") == []
        (used,) = htcondor.Negotiator().getResourceUsage(claim["RemoteUser"])
        assert used["Name"] == claim["Name"]

        schedd.act(JobAction.Hold, cluster)
        (run,) = wait_until(lambda: schedd.jobEpochHistory(f"ClusterId == {cluster}", []))
        assert (run["RunInstanceID"], run["EpochAdType"]) == (0, "EPOCH")
        assert "no history but" in refusal(lambda: schedd.jobEpochHistory("true", ad_type="INPUT"))
        assert "no history but" in refusal(schedd.daemonHistory)
    """)


def test_priorities_are_read_and_set_by_an_administrator_only(client):
    client("""
        negotiator = htcondor.Negotiator()
        def account():
            return next((ad for ad in negotiator.getPriorities() if ad["Name"] == "a@b"), None)
        negotiator.setFactor("a@b", 2.5)
        negotiator.setPriority("a@b", 4)
        negotiator.setCeiling("a@b", 7)
        negotiator.resetUsage("a@b")
        negotiator.resetAllUsage()
        assert (account()["PriorityFactor"], account()["Ceiling"]) == (2.5, 7)
        assert 9.9 < account()["Priority"] <= 10
        negotiator.deleteUser("a@b")
        assert account() is None
        refusal(negotiator.setUsage, "a@b", 1)
    """)
    client('refusal(htcondor.Negotiator().setFactor, "a@b", 1)', user="nobody")


def test_ads_are_advertised_and_withdrawn(client):
    client(
        """
        from classad2 import ClassAd, ExprTree
        ads = [ClassAd({"MyType": "Note", "Name": name, "MyAddress": "<a:1>"}) for name in "xy"]
        collector.advertise(ads)
        def notes():
            listed = collector.query(htcondor.AdType.Generic)
            return [(ad["Name"], ad["MyAddress"]) for ad in listed]
        assert notes() == [("x", "<a:1>"), ("y", "<a:1>")]
        gone = {"MyType": "Query", "TargetType": "Note", "Requirements": ExprTree('Name == "x"')}
        collector.advertise([ClassAd(gone)], "INVALIDATE_ADS_GENERIC")
        assert notes() == [("y", "<a:1>")]
        refusal(collector.advertise, [ClassAd({"Name": "slot1@false"})], "UPDATE_STARTD_AD")
        collector.advertise([ClassAd({"MyType": "Machine", "Name": "slot1@false"})])
        assert collector.query(constraint='Name == "slot1@false"') == []
        """,
        user="nobody",
    )


def test_each_daemon_answers_only_what_is_its_own(client):
    client("""
        kinds = htcondor.DaemonType
        assert collector.directQuery(kinds.Schedd)["MyType"] == "Scheduler"
        assert collector.directQuery(kinds.Startd)["MyType"] == "Machine"
        master = collector.locate(kinds.Master)
        refusal(htcondor.Collector(master).query)
        refusal(htcondor.Schedd(master).query)
        (found,) = collector.query(constraint=f'MyAddress == "{master["MyAddress"]}"')
        assert found["MyType"] == "DaemonMaster" and 0 <= found["RecentDaemonCoreDutyCycle"] <= 1
        (host,) = collector.query(htcondor.AdType.StartDaemon)
        assert (host["Name"], host["TotalCpus"]) == (master["Machine"], 4)
        assert htcondor.ping(master, "WRITE")["AuthorizationSucceeded"]
    """)


def test_knobs_are_read_by_an_administrator_and_set_by_nobody(client):
    knobs = "htcondor.RemoteParam, collector.locate(htcondor.DaemonType.Schedd)"
    client(f"""
        make, location = {knobs}
        knobs = make(location)
        assert knobs["DENY_READ"] == "bin@*" and "NO_SUCH_KNOB" not in knobs
        refusal(knobs.__setitem__, "DENY_READ", "")
    """)
    client(f"refusal({knobs})", user="nobody")


def test_daemons_are_reconfigured_turned_off_and_on_and_drained(client, pool):
    before = pool.pids("negotiator")
    client("""
        from htcondor2 import DaemonCommand, DaemonType, send_command
        master = collector.locate(DaemonType.Master)
        send_command(master, DaemonCommand.Reconfig)
        send_command(master, DaemonCommand.DaemonOff, "NEGOTIATOR")
        wait_until(lambda: not collector.locateAll(DaemonType.Negotiator))
        send_command(master, DaemonCommand.DaemonOn, "NEGOTIATOR")
        (negotiator,) = wait_until(lambda: collector.locateAll(DaemonType.Negotiator))
        send_command(negotiator, DaemonCommand.OffFast)
        wait_until(lambda: not collector.locateAll(DaemonType.Negotiator))
        send_command(master, DaemonCommand.DaemonsOn)
        wait_until(lambda: collector.locateAll(DaemonType.Negotiator))
        refusal(send_command, master, DaemonCommand.OffFast)

        startd = htcondor.Startd(collector.locate(DaemonType.Startd))
        startd.drainJobs()
        wait_until(lambda: collector.query(constraint='State == "Drained"'))
        startd.cancelDrainJobs()
        wait_until(lambda: not collector.query(constraint='State == "Drained"'))
    """)
    assert "ordered Reconfigure" in pool.logs("master")
    assert pool.pids("negotiator") not in ([], before)


def test_a_dag_is_paused_resumed_and_throttled_by_its_owner_only(client, pool):
    (pool.folder / "long.dag").write_text("JOB A {\nexecutable = /bin/sleep\narguments = 600\n}\n")
    cluster = int(client('print(schedd.submit(Submit.from_dag("long.dag")).cluster())'))
    pool.wait_for(dag := JobId(cluster, 0), JobStatus.RUNNING)
    client(f"""
        dag = htcondor.DAGMan({cluster})
        assert dag.halt("lunch", pause=True)[0]
        assert schedd.query("ClusterId == {cluster}")[0]["DAG_Halt"] == "pause"
        assert dag.resume()[0]
        assert dag.throttle(max_nodes=3)["DAGMan_MaxJobs"] == 3
        assert "no DAG 99999" in htcondor.DAGMan(99999).halt()[1]
    """)
    client(f'assert "another user" in htcondor.DAGMan({cluster}).halt()[1]', user="nobody")
    assert pool.ad(dag)["DAG_Halt"] == ""


def test_a_job_set_counts_its_queued_and_past_jobs(client):
    client("""
        member = sleeper(hold="true", **{"MY.JobSetName": '"set"'})
        first, second = (schedd.submit(member, count=n).cluster() for n in (1, 2))
        schedd.act(JobAction.Remove, first)
        wait_until(lambda: len(schedd.query()) == 2)
        (ad,) = schedd.query('MyType == "JobSet"', opts=htcondor.QueryOpt.IncludeJobsetAds)
        assert (ad["JobSetName"], ad["JobSetId"]) == ("set", first)
        assert (ad["NumJobs"], ad["NumHeld"], ad["NumRemoved"], ad["NumIdle"]) == (3, 2, 1, 0)
    """)


def test_the_first_generation_bindings_spool_and_read_priorities(pool, installed):
    code = """
import htcondor, time
job = htcondor.Submit(dict(executable="/bin/echo", arguments="old", output="old.out"))
schedd = htcondor.Schedd()
cluster = schedd.submit(job, spool=True).cluster()
schedd.spool(list(job.jobs(clusterid=cluster)))
while not schedd.query("JobStatus == 4"):
    time.sleep(0.05)
schedd.retrieve(f"ClusterId == {cluster}")
while not any(ad["Priority"] > 0 for ad in htcondor.Negotiator().getPriorities()):
    time.sleep(0.05)
schedd.submit(htcondor.Submit(dict(job, hold="true", max_materialize="2")), count=5)
assert len(schedd.query("JobStatus == 5")) == 2
"""
    pool.run(installed / "23/bin/python", "-c", code)
    assert (pool.folder / "old.out").read_text() == "old\n"
