"""Stepping, going back and replay files."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from minicondor.daemons.simulation import SimulatedPool, StandIn
from minicondor.daemons.simulation.scenarios import SCENARIOS
from minicondor.errors import MinicondorError
from minicondor.testing import GaveUp

REPLAY = """
import sys
from minicondor.daemons.simulation import SimulatedPool
for path in sys.argv[1:]:
    with SimulatedPool.load(path) as pool:
        print(*pool.steps, sep="\\n")
"""


@pytest.fixture
def pool():
    with SCENARIOS["files"].start() as pool:
        yield pool


def history(pool):
    return "".join(f"{step}\n" for step in pool.steps)


def test_a_lost_and_a_delivered_activation_give_two_histories_that_replay(pool, tmp_path):
    activation = pool.run_until_message("ActivateClaim")
    before, ahead = pool.step_number, history(pool)
    assert activation in pool.pending()
    pool.lose(activation)
    assert pool.step().faults == [f"lose {activation}"]
    retry = pool.run_until_message("ActivateClaim")
    assert retry.id != activation.id
    pool.wait_for("1.0")
    lost = history(pool)
    pool.save(tmp_path / "lost.json")

    pool.go_to(before)
    assert history(pool) == ahead
    assert not (pool.folder / "count.txt").exists()
    step = pool.deliver(activation)
    assert step.message.type == "ActivateClaim"
    assert step.handler.file.startswith("daemons/startd/") and "activate" in step.handler.function
    pool.wait_for("1.0")
    assert (pool.folder / "count.txt").read_text() == "4\n"
    pool.save(tmp_path / "delivered.json")

    assert lost != history(pool)
    files = [tmp_path / "lost.json", tmp_path / "delivered.json"]
    replayed = subprocess.check_output([sys.executable, "-c", REPLAY, *files], text=True)
    assert replayed == lost + history(pool)


def test_pausing_and_looking_change_nothing(pool):
    with pool.branch() as other:
        other.advance(5)
        while pool.step_number < other.step_number:
            pool.step()
            if pool.step_number % 10 == 0:
                json.dumps([pool.states(), pool.hosts(), [each.fields for each in pool.pending()]])
                assert pool.timers()[0].due >= pool.elapsed
        assert history(pool) == history(other)
        assert pool.states() == other.states()


def test_each_daemon_shows_its_state(pool):
    step = pool.run_until_change("schedd", "queue", "1.0", "status")
    assert step.process == "submit/schedd"
    pool.run_until(lambda: pool.starts("1.0"))
    pool.advance(1)
    states = {name.split("/")[1].split(".")[0]: each for name, each in pool.states().items()}
    assert states["schedd"]["queue"]["1.0"]["status"] == "running"
    ((id, claim),) = states["schedd"]["claims"].items()
    assert claim["lease_ends"] > states["starter"]["leases"][0]["ends"] > pool.elapsed
    assert states["starter"]["runs"] == {"1.0 run 1": "running"}
    assert states["startd"]["claims"][id]["job"] == "1.0"
    assert states["startd"]["slots"]["slot1_1"]["state"] == "Claimed/Busy"
    assert states["negotiator"]["priorities"]["root@simulation"]["in_use"] == 1
    assert "slot1_1@worker1" in states["collector"]["ads"]["Machine"]
    assert pool.hosts()["worker1"]["jobs"] == ["1.0 run 1"]


def test_every_message_that_matters_has_its_handler(pool):
    pool.advance(5)
    arrivals = [step for step in pool.steps if step.message and step.message.job]
    assert {"RequestClaim", "RunJob", "RunEnded"} <= {step.message.type for step in arrivals}
    assert [step for step in arrivals if not step.handler] == []
    assert not any(step.handler.is_shared for step in arrivals if step.message.is_request)


def test_a_message_waits_behind_a_delay_and_for_a_frozen_receiver(pool):
    request = pool.run_until_message("RequestClaim", job="1.0")
    pool.delay(request, 3)
    pool.advance(2)
    assert request in pool.pending()
    pool.freeze("startd")
    assert pool.is_blocked(request)
    with pytest.raises(MinicondorError, match="is frozen"):
        pool.deliver(request)
    pool.thaw("startd")
    assert request.sent + 1.9 < pool.deliver(request).time < request.sent + 3
    with pytest.raises(MinicondorError, match="not on its way"):
        pool.lose(request)
    with pytest.raises(MinicondorError, match="did you mean RequestClaim"):
        pool.run_until_message("RequestClam")
    with pytest.raises(GaveUp):
        pool.run_until_message("Drain", timeout=1)


def test_going_forward_again_repeats_what_happened(pool):
    pool.run_until_message("RunEnded")
    pool.kill("schedd")
    pool.wait_for("1.0")
    whole, last = history(pool), pool.step_number
    pool.go_to(0)
    assert (pool.step_number, pool.last_step_number) == (0, last)
    pool.run_until(lambda: pool.step_number == last)
    assert history(pool) == whole


def test_going_back_leaves_the_tests_own_folder_alone(simulated_pool, tmp_path):
    pool = simulated_pool
    job = pool.submit(executable=pool.script("say.sh", "echo one"))
    submitted = pool.step_number
    pool.wait_for(job)
    pool.script("say.sh", "echo two")
    pool.go_to(submitted)
    pool.wait_for(job)
    assert pool.stdout(job) == "one\n"
    assert "two" in (tmp_path / "say.sh").read_text()


def test_a_replay_needs_no_function(simulated_pool, tmp_path):
    pool, codes = simulated_pool, iter([3, 0])
    program = pool.stand_in("flaky", lambda run: StandIn(exit_code=next(codes)))
    job = pool.submit(executable=program, max_retries=2)
    assert pool.wait_for(job)["NumJobStarts"] == 2
    with SimulatedPool.load(pool.save(tmp_path / "run.json")) as replay:
        assert replay.ad(job)["ExitCode"] == 0 and replay.starts(job) == 2


def test_a_replay_that_goes_another_way_says_so(pool, tmp_path):
    path = pool.save(tmp_path / "run.json")
    path.write_text(path.read_text().replace('"seed": 0', '"seed": 1'))
    with pytest.raises(MinicondorError, match="goes another way before step"):
        SimulatedPool.load(path)
    for text in ("", "[]", '{"minicondor_replay": 1, "entries": [{"step": "x"}]}'):
        path.write_text(text)
        with pytest.raises(MinicondorError, match="is not a replay file"):
            SimulatedPool.load(path)


def test_a_replay_changes_nothing_outside_its_folder(tmp_path):
    outside = tmp_path / "outside"
    with SimulatedPool() as pool:
        pool.wait_for(pool.submit(executable=pool.script("job.sh", f"echo hi > {outside}")))
        path = pool.save(tmp_path / "run.json")
        script = str(pool.folder / "job.sh")
    outside.unlink()
    saved = path.read_text()
    for text in (saved, saved.replace(f'"path": "{script}"', f'"path": "{outside}"')):
        path.write_text(text)
        with pytest.raises(MinicondorError, match="outside its own folder"):
            SimulatedPool.load(path)
        assert not outside.exists()


def test_the_manuals_first_example_runs(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "debugger.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert "ActivateClaim from submit/shadow" in capsys.readouterr().out
