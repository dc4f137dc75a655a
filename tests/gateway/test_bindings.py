"""HTCondor's real Python bindings, against a real pool."""

import pytest

from minicondor.classad import quote
from minicondor.model.jobs import JobId, JobStatus


@pytest.fixture(params=["25", pytest.param("24", marks=pytest.mark.htcondor_clients)])
def series(request):
    return request.param


@pytest.fixture
def python(python, series, request):
    return python if series == "25" else request.getfixturevalue("installed") / "24/bin/python"


def test_the_collector_is_queried_and_locates_daemons(client, series):
    client(f"""
        assert htcondor.version().split()[1].startswith("{series}.")
        slots = collector.query(htcondor.AdType.Startd, "PartitionableSlot", ["TotalCpus"])
        assert [dict(slot) for slot in slots] == [{{"MyType": "Machine", "TotalCpus": 4}}]
        assert collector.query(htcondor.AdType.Startd, "TotalCpus > 4") == []
        kinds = {{ad["MyType"] for ad in collector.query(projection=["MyType"])}}
        assert kinds >= {{"Machine", "Scheduler", "Negotiator", "Collector", "DaemonMaster"}}

        (listed,) = collector.locateAll(htcondor.DaemonType.Schedd)
        assert collector.locate(htcondor.DaemonType.Schedd)["Name"] == listed["Name"]
        for daemon in (htcondor.DaemonType.Master, htcondor.DaemonType.Startd):
            assert collector.locate(daemon)["Machine"] == listed["Machine"]
        assert htcondor.Schedd(listed).query() == []
    """)


def test_jobs_are_submitted_watched_and_found_in_the_history(client, pool):
    cluster = client("""
        echo = Submit({
            "executable": "/bin/echo", "arguments": "$(word) $(Step)",
            "output": "out.$(Cluster).$(Process)", "log": "log.$(Cluster)",
        })
        result = schedd.submit(echo, count=2, itemdata=iter([{"word": "a"}, {"word": "b"}]))
        assert result.num_procs() == 4
        print(cluster := result.cluster())

        ended = (
            event for event in htcondor.JobEventLog(f"log.{cluster}").events(stop_after=60)
            if event.type == htcondor.JobEventType.JOB_TERMINATED
        )
        assert [next(ended)["ReturnValue"] for _ in range(4)] == [0] * 4

        ours = f"ClusterId == {cluster}"
        past = schedd.history(ours, ["ProcId", "ExitCode"])
        assert sorted(ad["ProcId"] for ad in past) == [0, 1, 2, 3]
        assert set(past[0]) == {"ProcId", "ExitCode"}
        assert schedd.history(ours, ["ProcId", "ExitCode"], match=1) == past[:1]
        third = f"{cluster}.{past[2]['ProcId']}"
        assert schedd.history(ours, ["ProcId", "ExitCode"], since=third) == past[:2]
    """)
    outputs = [(pool.folder / f"out.{cluster}.{proc}").read_text() for proc in range(4)]
    assert outputs == ["a 0\n", "a 1\n", "b 0\n", "b 1\n"]


def test_a_running_job_is_edited_held_released_and_removed(client, pool):
    cluster = client("""
        print(cluster := schedd.submit(sleeper(log="acted.log")).cluster())
        job, ours = f"{cluster}.0", f"ClusterId == {cluster}"
        def await_status(status):
            return wait_until(lambda: schedd.query(f"{ours} && JobStatus == {status}"))[0]

        await_status(2)
        assert schedd.edit([job], "Colour", '"red"') == 1
        assert schedd.edit(ours, "Twice", "2 * ClusterId") == 1
        assert schedd.act(JobAction.Hold, [job], ("lunch", 7))["TotalSuccess"] == 1
        held = await_status(5)
        assert held["HoldReason"].startswith("lunch (by user ") and held["HoldReasonSubCode"] == 7
        assert (held["Colour"], held.eval("Twice")) == ("red", 2 * cluster)
        assert schedd.act(JobAction.Hold, [job])["TotalAlreadyDone"] == 1
        assert schedd.act(JobAction.Release, ours)["TotalSuccess"] == 1
        schedd.reschedule()
        await_status(2)
        assert schedd.act(JobAction.Release, ours)["TotalBadStatus"] == 1
        assert schedd.act(JobAction.Remove, ["99999.0"])["TotalNotFound"] == 1
        assert schedd.act(JobAction.Remove, cluster)["TotalSuccess"] == 1
    """)
    pool.wait_for_empty_queue()
    assert pool.status(JobId(int(cluster), 0)) is JobStatus.REMOVED


def test_a_dag_is_run_by_our_dagman(client, pool, two_nodes):
    cluster = client(f"""
        dag = Submit.from_dag("{two_nodes}", {{"MaxJobs": 1, "batch-name": "mine"}})
        print(schedd.submit(dag).cluster())
    """)
    ad = pool.wait_for(JobId(int(cluster), 0), JobStatus.COMPLETED)
    assert (ad["ExitCode"], ad["JobBatchName"], ad["DAG_NodesDone"]) == (0, "mine", 2)
    assert "maxjobs=1" in ad["Arguments"]
    assert two_nodes.with_name("steps").read_text() == "A\nB\n"


def test_a_long_queue_is_listed_whole_in_part_and_in_sum(client):
    client("""
        schedd.submit(sleeper(hold="true", **{"MY.Third": "$(Process) % 3"}), count=600)
        assert [ad["ProcId"] for ad in schedd.query()] == list(range(600))
        some = schedd.query("Third == 1", ["ProcId"], limit=2)
        assert [ad["ProcId"] for ad in some] == [1, 4]
        assert set(some[0]) == {"ProcId", "ServerTime"}
        (totals,) = schedd.query("Third == 1", opts=htcondor.QueryOpt.SummaryOnly)
        assert (totals["Jobs"], totals["Held"], totals["AllusersJobs"]) == (200, 200, 600)
        schedd.submit(sleeper(hold="true", universe="scheduler"))
        (totals,) = schedd.query(opts=htcondor.QueryOpt.SummaryOnly)
        assert (totals["Jobs"], totals["SchedulerHeld"]) == (600, 1)
    """)


def test_awkward_strings_cross_unchanged_in_both_directions(client, pool):
    texts = ["C:\\dir\\", 'say "hi"', 'a\\"b', "two\nlines", "\\n", "naïve 日本", "x = 1", ""]
    job = pool.submit(executable="/bin/true", hold=True)
    for index, text in enumerate(texts):
        pool.schedd.edit(job, f"Ours{index}", quote(text))
    pool.schedd.edit(job, "Unwritable", r'{"C:\\", ""}')
    client(f"""
        import classad2
        (ad,) = schedd.query()
        assert ad["Unwritable"] == classad2.Value.Error
        for index, text in enumerate({texts!r}):
            assert ad[f"Ours{{index}}"] == text, ad[f"Ours{{index}}"]
            old_syntax = '"' + text.replace('"', '\\\\"') + '"'
            schedd.edit("true", f"Theirs{{index}}", old_syntax)
    """)
    assert [pool.ad(job)[f"Theirs{index}"] for index in range(len(texts))] == texts


def test_what_is_not_offered_is_an_error_and_changes_nothing(client):
    client("""
        services = sleeper(**{"MY.ContainerServiceNames": '"web"'})
        assert "does not support container_service_names" in refusal(schedd.submit, services)
        assert "autoclusters" in refusal(schedd.query, opts=htcondor.QueryOpt.AutoCluster)
        assert "does not offer command 526" in refusal(schedd.export_jobs, "true", "/a", "/b")
        assert schedd.query() == []

        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            job = f"{schedd.submit(sleeper(hold='true', stack_size=1)).cluster()}.0"
        assert "does not support stack_size" in str(warned[0].message)
        assert "only the schedd may set Owner" in refusal(schedd.edit, [job], "Owner", '"bin"')
        assert "no such job" in refusal(schedd.edit, [job, "99999.0"], "Colour", '"red"')
        assert "Colour" not in schedd.query()[0]
    """)


def test_a_user_has_their_own_rights_and_no_more(client, pool):
    ours = pool.submit(executable="/bin/true", hold=True)
    cluster = client(
        f"""
        whoami = Submit({{
            "executable": "/usr/bin/id", "arguments": "-un", "output": "who.$(Cluster)",
            "MY.Owner": '"root"', "MY.User": '"root@anywhere"', "hold": "true",
        }})
        print(cluster := schedd.submit(whoami).cluster())
        (mine,) = schedd.query(opts=htcondor.QueryOpt.DefaultMyJobsOnly)
        assert mine["Owner"] == "nobody"
        assert schedd.act(JobAction.Remove, ["{ours}"])["TotalPermissionDenied"] == 1
        assert "another user's job" in refusal(schedd.edit, ["{ours}"], "Cmd", '"/bin/sh"')
        assert schedd.act(JobAction.Release, "true")["TotalSuccess"] == 1
        """,
        user="nobody",
    )
    pool.wait_for(theirs := JobId(int(cluster), 0), JobStatus.COMPLETED)
    assert pool.stdout(theirs) == "nobody\n"
    assert (pool.status(ours), pool.ad(ours)["Cmd"]) == (JobStatus.HELD, "/bin/true")


def test_the_pools_allow_and_deny_lists_apply(client):
    reader = """
        assert schedd.query() == []
        assert "needs the WRITE level" in refusal(schedd.submit, sleeper())
    """
    client(reader, user="daemon")
    outsider = """
        assert "needs the READ level" in refusal(schedd.query)
        refusal(collector.query)
    """
    client(outsider, user="bin")


def test_a_client_carries_on_when_the_schedd_or_the_gateway_is_restarted(client, pool):
    client(f"""
        schedd.submit(sleeper(hold="true"))
        os.kill({pool.pids("schedd")[0]}, 9)
        assert len(schedd.query()) == 1
        os.kill({pool.pids("gateway")[0]}, 9)

        def answers():
            try:
                return schedd.query()
            except htcondor.HTCondorException:
                return None
        assert len(wait_until(answers)) == 1
    """)
