"""The debugger's server and the notebook's pictures, with no browser."""

import subprocess
from urllib.parse import urlsplit
from xml.etree import ElementTree

import httpx
import pytest

from minicondor.daemons.debugger import view
from minicondor.daemons.debugger.session import (
    Breakpoint,
    ForgetFuture,
    GoTo,
    Move,
    OnHost,
    OnMessage,
    OnProcess,
    Session,
    SetBreakpoints,
)
from minicondor.daemons.simulation import SimulatedPool
from minicondor.daemons.simulation.scenarios import SCENARIOS


@pytest.fixture
def start():
    sessions = []

    def start(name="one-job", **settings):
        sessions.append(Session({name: ""}, lambda _: SCENARIOS[name].start(**settings), name))
        return sessions[-1]

    yield start
    for session in sessions:
        session.pool.stop()


def do(session, *commands):
    for command in commands:
        session.do(command)
        while session.notice.startswith("Paused"):  # on a slow machine
            session.do(command)
    return view.snapshot(session)


def run_to(session, on, text):
    return do(session, SetBreakpoints([Breakpoint(on, text)]), Move("breakpoint"))


@pytest.mark.parametrize("name", ["files", "claim-reuse"])
def test_a_run_ends_when_the_work_is_done(start, name):
    now = do(start(name), Move("breakpoint"))
    assert now.notice.startswith("The queue is empty") and not now.violations


@pytest.mark.slow
def test_back_retraces_each_step(start):
    session = start()
    stops = [do(session).step, *(do(session, Move("next")).step for _ in range(12))]
    assert [do(session, Move("back")).step for _ in range(12)] == stops[-2::-1]


def test_a_fault_is_undone_repeated_or_forgotten(start):
    session = start()
    (message,) = (now := run_to(session, "message", "ActivateClaim")).pending
    assert message.is_next and "starter" in message.purpose
    lost = do(session, OnMessage("lose", message.id), Move("next"))
    assert [step for step, _ in lost.landmarks] == [now.step]
    assert do(session, GoTo(now.step)).pending == [message]
    assert do(session, GoTo(lost.step)).rows == lost.rows
    delivered = do(session, GoTo(now.step), ForgetFuture(), Move("next"))
    assert not delivered.landmarks and "ActivateClaim" in [row.name for row in delivered.rows]

    killed = do(session, OnProcess("kill", "submit/schedd"))
    assert "kill submit/schedd" in [row.name for row in killed.rows]
    assert do(session, Move("back")).hosts == delivered.hosts


def test_back_right_after_a_fault_takes_it_away(start):
    session = start()
    (message,) = run_to(session, "message", "ActivateClaim").pending
    after = do(session, OnMessage("lose", message.id), Move("back"), Move("next"))
    assert not after.landmarks and "ActivateClaim" in [row.name for row in after.rows]


def test_a_delayed_message_stays_on_its_way(start):
    session = start()
    (message,) = run_to(session, "message", "ActivateClaim").pending
    (delayed,) = do(session, OnMessage("delay", message.id, 1)).pending
    assert delayed.due == pytest.approx(message.due + 1) and not delayed.is_next


def test_a_change_is_a_breakpoint_and_is_marked(start):
    session = start()
    now = run_to(session, "change", "startd")
    (startd,) = (p for host in now.hosts for p in host.processes if p.name == "worker1/startd")
    assert startd.state["claims"] and not startd.before["claims"] and startd.changed_by == now.step
    source = view.source(session, now.step)
    assert "def grant" in source.lines[source.line - 1]


@pytest.mark.slow
def test_a_run_stops_where_a_planted_bug_breaks_an_invariant(start):
    session = start("lease", bugs=["lease-not-checked"])
    (host,) = (each.name for each in run_to(session, "log", "run 1 starts").hosts if each.jobs)
    now = do(session, OnHost("cut off", host), Move("breakpoint"))
    assert "invariant" in now.notice and now.violations
    assert "violation" in [row.kind for row in now.rows]


@pytest.mark.slow
def test_it_needs_the_secret_and_refuses_bad_commands(serving):
    with serving(None, command="debug") as server, httpx.Client(trust_env=False, timeout=60) as web:
        root, step = f"http://{urlsplit(server.url).netloc}/", {"do": "Move", "to": "next"}
        before = web.get(f"{server.url}api/now").json()["step"]
        assert web.post(f"{root}api/do", json=step).status_code == 403
        assert web.get(server.url, headers={"Host": "rebound.example"}).status_code == 421
        for command in (
            {"do": "Dance"},
            {"do": "GoTo", "step": 10**6},
            {"do": "Open", "source": "/etc/passwd"},
            {"do": "OnMessage", "action": "lose", "id": -1},
            {"do": "OnProcess", "action": "kill", "process": ""},
            {"do": "OnHost", "action": "power off", "host": "nowhere"},
            {"do": "SetBreakpoints", "breakpoints": [{"on": "message", "text": "RunJb"}]},
        ):
            answer = web.post(f"{server.url}api/do", json=command)
            assert answer.status_code == 400, command
        assert "RunJob" in answer.json()["error"]
        assert web.get(f"{server.url}api/source?number=0").status_code == 400
        assert web.get(f"{server.url}api/now").json()["step"] == before


@pytest.mark.parametrize("word, advice", [("leese", "lease"), ("gone.json", "cannot read")])
@pytest.mark.slow
def test_a_wrong_name_is_explained(word, advice):
    ended = subprocess.run(["minicondor", "debug", word], capture_output=True, text=True)
    assert ended.returncode == 1 and advice in ended.stderr and "Traceback" not in ended.stderr


def test_a_notebook_gets_pictures_in_which_text_stays_text():
    markup = "<script>\x01</script>"
    with SimulatedPool() as pool:
        pool.wait_for(job := pool.submit(executable="/bin/sleep", arguments=1))
        pool.hold(pool.submit(executable="/bin/sleep", arguments=60), markup)
        pool.freeze("startd")
        for shown, words in (
            (pool.trace(job), ["starter", "RequestClaim"]),
            (pool.story(), ["starter", "RunJob: job 1.0", "freeze worker1/startd"]),
            (pool, ["startd (frozen)", "status held", "<script>?</script>"]),
        ):
            root = ElementTree.fromstring(shown._repr_svg_())
            assert {part.tag.partition("}")[2] for part in root} <= {"rect", "path", "text"}
            assert [each for each in words if each not in "\n".join(root.itertext())] == []
