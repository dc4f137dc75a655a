"""Files between a real shadow and a real starter."""

import errno
import os

import pytest

from minicondor.htcondor import JobEventType
from minicondor.model.jobs import JobStatus

HELD = JobStatus.HELD
MIB = 1 << 20


def hold_of(pool, job):
    ad = pool.wait_for(job, HELD)
    return ad["HoldReasonCode"], ad["HoldReasonSubCode"], ad["HoldReason"]


def test_a_missing_output_is_named_with_its_side_and_its_neighbours(site):
    job = site.job("echo said; touch Result.csv", transfer_output_files="result.csv")
    code, subcode, reason = hold_of(site, job)
    assert (code, subcode) == (12, errno.ENOENT)
    assert "at execution point slot1_" in reason and "/result.csv" in reason
    assert reason.endswith("did you mean Result.csv?")
    assert site.stdout(job) == "said\n"


def test_a_missing_input_is_named_with_its_side_and_its_neighbours(site):
    (site.folder / "data1").touch()
    job = site.job("true", transfer_input_files="data2", skip_filechecks=True)
    code, subcode, reason = hold_of(site, job)
    assert (code, subcode) == (13, errno.ENOENT)
    assert "at access point" in reason and reason.endswith("did you mean data1?")


def test_an_output_that_has_no_place_costs_no_other(site):
    (site.folder / "a").mkdir()
    job = site.job("echo said; echo 1 >a; echo 2 >b")
    assert hold_of(site, job)[:2] == (12, errno.EISDIR)
    assert site.stdout(job) == "said\n" and (site.folder / "b").read_text() == "2\n"


def test_an_output_outside_the_sandbox_is_refused(site):
    job = site.job("true", transfer_output_files="../x")
    assert hold_of(site, job)[:2] == (12, errno.EPERM)


def test_patterns_choose_inputs_and_the_pools_own_files_stay(site):
    for name in ("a.dat", "b.dat", "c.txt", ".chirp.config"):
        (site.folder / name).write_text("stale")
    with pytest.warns(UserWarning, match="pattern"):
        job = site.job(
            "echo *.dat *.txt; grep -c stale .chirp.config",
            transfer_input_files="*.dat, .chirp.config",
        )
    site.wait_for(job)
    assert site.stdout(job) == "a.dat b.dat *.txt\n0\n"


def test_sizes_and_durations_are_recorded_for_the_slowest_files(site):
    (site.folder / "many").mkdir()
    for number in range(150):
        (site.folder / f"many/{number}").write_text("x")
    (site.folder / "large").write_bytes(bytes(3 * MIB))
    ad = site.wait_for(site.job("echo said", transfer_input_files="many, large", output="told"))
    files = {each["Name"]: each for each in ad["TransferInputFileStats"]}
    assert len(files) == 100 and files["large"]["Bytes"] == 3 * MIB
    assert files["large"]["Seconds"] > 0
    assert ad["TransferInputStats"]["CedarFilesCountTotal"] == 152
    assert ("told", 5) in [(each["Name"], each["Bytes"]) for each in ad["TransferOutputFileStats"]]


def test_size_limits_hold_the_job(site):
    (site.folder / "large").write_bytes(bytes(2 * MIB))
    inward = site.job("true", transfer_input_files="large", max_transfer_input_mb=1)
    outward = site.job("echo said; head -c 5000000 /dev/zero >made", max_transfer_output_mb=1)
    within = site.job("true", transfer_input_files="large", max_transfer_input_mb=3)
    assert hold_of(site, inward)[0] == 32
    code, _, reason = hold_of(site, outward)
    assert code == 33 and "made" in reason and "max_transfer_output_mb = 1" in reason
    assert site.stdout(outward) == "said\n"
    site.wait_for(within)  # its outputs too are partial files for a moment
    assert not (site.folder / "made").exists() and not list(site.folder.glob(".partial*"))


def test_streamed_output_replaces_the_old_and_is_whole_at_the_end(site):
    (out := site.folder / "out").write_text("from an earlier and longer run")
    job = site.job("echo one; await go; seq 200000", output="out", stream_output=True)
    site.wait_until(lambda: out.read_text() == "one\n")
    (site.folder / "go").touch()
    site.wait_for(job)
    assert out.read_text().split() == ["one", *map(str, range(1, 200001))]


def test_a_checkpoint_outlives_an_eviction_and_then_leaves_the_spool(site):
    script = """
        echo "start $(cat deep/state 2>/dev/null)"
        [ -e deep/state ] || { mkdir deep; echo 1 >deep/state; exit 85; }
        [ -e $HOME/waited ] || { echo 2 >deep/state; touch $HOME/waited; exec sleep 100; }
    """
    job = site.job(script, checkpoint_exit_code=85, transfer_checkpoint_files="deep/state")
    site.wait_until((site.folder / "waited").exists)
    assert list(site.directory.glob(f"spool/*/*/{job}/checkpoint/deep/state"))
    site.evict(job)
    assert site.wait_for(job)["NumJobStarts"] == 2
    assert site.stdout(job) == "start \nstart 1\n"
    site.wait_until(lambda: not list(site.directory.glob(f"spool/*/*/{job}")))


def test_a_checkpoint_that_lacks_a_file_holds_the_job(site):
    job = site.job("exit 85", checkpoint_exit_code=85, transfer_checkpoint_files="state")
    assert hold_of(site, job)[:2] == (36, errno.ENOENT)


def test_what_evictions_save_adds_up(site):
    script = """
        n=$(ls | grep -c part); [ $n = 2 ] && { cat part*; exit; }
        trap 'echo $n >part$n; exit 1' TERM; touch $HOME/ready$n; await never
    """
    job = site.job(script, when_to_transfer_output="ON_EXIT_OR_EVICT")
    for run in range(2):
        site.wait_until((site.folder / f"ready{run}").exists)
        site.evict(job)
    site.wait_for(job)
    assert site.stdout(job) == "0\n1\n"


def stall_output(pool, name):
    """A job whose transfer gets as far as a pipe in its folder, and goes on when that is read."""
    os.mkfifo(pool.folder / name)
    return pool.job(
        f"head -c 3000000 /dev/zero >first.{name}; echo >{name}",
        transfer_output_files=f"first.{name}, {name}",
    )


@pytest.mark.pool(MAX_CONCURRENT_DOWNLOADS=1)
def test_long_transfers_take_turns_and_short_ones_need_none(own_site):
    pool = own_site
    stalled = stall_output(pool, "pipe")
    pool.wait_until(lambda: sum(p.stat().st_size for p in pool.folder.glob(".partial*")) > 2 * MIB)
    waiting = pool.job("head -c 3000000 /dev/zero >second")
    pool.wait_until(lambda: sum(m.type == "AwaitTurn" for m in pool.messages()) == 2)
    pool.wait_for(pool.job("echo short"))
    pool.wait_until(lambda: pool.ad(waiting).get("TransferringOutput"))
    assert not (pool.folder / "second").exists()
    (pool.folder / "pipe").read_text()
    pool.wait_for(stalled)
    pool.wait_for(waiting)


# A file too large to arrive before the cut is swapped for a small one, for the second attempt.
ENDLESS = 1 << 34


def has_begun(paths):
    return any(path.stat().st_size for path in paths)


def swap(path, text):
    path.unlink()
    path.write_text(text)


@pytest.mark.parametrize("victim", ["shadow", "starter", "schedd"])
def test_a_cut_output_transfer_leaves_no_partial_file(own_site, victim):
    pool = own_site
    (result := pool.folder / "result").write_text("old")
    script = f"""
        if [ -e $HOME/runs ]; then printf new >result; else truncate -s {ENDLESS} result; fi
        echo >>$HOME/runs
    """
    job = pool.job(script)
    pool.wait_until(lambda: has_begun(pool.folder.glob(".partial*")))
    pool.freeze("starter")
    swap(next(pool.directory.glob("execute/*/dir_*/result")), "new")
    assert result.read_text() == "old"
    pool.kill(victim)
    assert result.read_text() in ("old", "new")
    pool.thaw("starter")
    pool.wait_for(job)
    assert result.read_text() == "new" and not list(pool.folder.glob(".partial*"))
    assert len((pool.folder / "runs").read_text()) == 1


@pytest.mark.parametrize("victim", ["shadow", "starter"])
def test_a_cut_input_transfer_is_done_again_before_the_job_starts(own_site, victim):
    pool = own_site
    (data := pool.folder / "data").touch()
    job = pool.job("cat data", transfer_input_files="data", hold=True)
    os.truncate(data, ENDLESS)
    pool.release(job)
    pool.wait_until(lambda: has_begun(pool.directory.glob("execute/*/dir_*/data")))
    swap(data, "whole")
    pool.kill(victim)
    pool.wait_for(job)
    assert pool.stdout(job) == "whole"
    assert [event.type for event in pool.events(job)].count(JobEventType.EXECUTE) == 1
