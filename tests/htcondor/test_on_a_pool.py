import pytest

import minicondor.htcondor as htcondor


def test_jobs_from_submission_to_history(pool, monkeypatch):
    monkeypatch.chdir(pool.folder)
    collector = htcondor.Collector(htcondor.Collector().locate(htcondor.DaemonType.Collector))
    schedd = htcondor.Schedd(collector.locate(daemon_type=htcondor.DaemonType.Schedd))
    job = htcondor.Submit(
        executable="/bin/echo", arguments="$(word)", output="$(word)", log="log", hold=True
    )
    result = schedd.submit(description=job, itemdata=[{"word": "north"}, {"word": "south"}])
    assert (result.cluster(), result.num_procs()) == (1, 2)
    assert schedd.edit(job_spec=1, attr="Color", value='"red"') == 2
    with pytest.warns(UserWarning, match="JobPrio"):
        schedd.edit(["1.1"], "Color", '"blue"', flags=htcondor.TransactionFlag.ShouldLog)
    queued = schedd.query(constraint='Color == "red"', projection=["ProcId", "JobStatus"])
    assert [(ad["ProcId"], ad["JobStatus"]) for ad in queued] == [(0, htcondor.JobStatus.HELD)]

    assert schedd.act(htcondor.JobAction.Remove, ["1.1"])["TotalSuccess"] == 1
    assert schedd.act(action=htcondor.JobAction.Release, job_spec=1)["TotalSuccess"] == 1
    with htcondor.JobEventLog("log") as log:
        ends = (e for e in log.events(60) if e.type is htcondor.JobEventType.JOB_TERMINATED)
        assert next(ends)["ReturnValue"] == 0
    assert (pool.folder / "north").read_text() == "north\n"
    assert [ad["Color"] for ad in schedd.history(projection=["Color"])] == ["red", "blue"]

    collector.advertise([{"Name": "dish", "Azimuth": 12}])
    (dish,) = collector.query(ad_type=htcondor.AdType.Generic, constraint="Azimuth > 10")
    assert dish["Name"] == "dish"
    htcondor.reload_config()
    assert int(htcondor.param["NUM_CPUS"]) == 4
    htcondor.reload_config()
