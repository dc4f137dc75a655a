"""`minicondor debug`, in a browser."""

import pytest

from minicondor.daemons.simulation import SimulatedPool

pytestmark = pytest.mark.browser
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>&amp;"


def position(page):
    page.find("main[aria-busy=false] .position")
    return page.texts(".position b")[0]


def run(page, notice):
    """On a slow machine a run pauses on its way."""
    for _ in range(10):
        before = position(page)
        page.press("r")
        page.until(lambda before=before: position(page) != before)
        if not page.texts(".notice", "Paused"):
            break
    page.find(".notice", notice)


def test_a_student_stops_at_a_message_loses_it_and_goes_back(each_page, serving):
    page = each_page
    with serving(None, command="debug") as server:
        page.open(server.url)
        page.find(".pending li", "arrives next")
        page.check_layout("debugger-start")
        page.click(".pending li summary")
        page.find(".pending li .field")
        page.click("[aria-label=Breakpoint]")
        page.press("ActivateClaim", "ENTER")
        page.find(".point", "before ActivateClaim")
        page.click("button", "Run")
        page.find(".notice", "Breakpoint: ActivateClaim arrives next")
        before = position(page)

        page.click("button", "Lose ActivateClaim")
        page.find(".step[data-tone=fault]", "lose ActivateClaim")
        page.click(".point")
        page.expect(".point", 0)
        run(page, "The queue is empty")
        with SimulatedPool.load(page.download("Save replay", "replay.json")) as saved:
            assert "lose ActivateClaim" in saved.story()
            assert f"Step {saved.step_number}" == position(page)

        page.click(".landmarks button")
        page.expect(".position b", [before])
        page.click("button", "Deliver ActivateClaim")
        page.find(".chosen .type", "ActivateClaim")
        page.expect(".landmarks", 0)
        page.find("[data-process='worker1/startd'].fresh ins")
        page.click(".chosen .code")
        page.find("dialog mark", "def activate")
        page.check_layout("debugger-code")
        page.press("ESCAPE")
        page.expect("dialog", 0)
    page.click("button", "Step")
    page.find("#banner", "The debugger has stopped")


def test_keys_faults_and_narrow_screens(each_page, serving):
    page = each_page
    with serving(None, "lease", command="debug") as server:
        page.open(server.url)
        start = position(page)
        page.press("RIGHT")
        page.until(lambda: position(page) != start)
        page.press("LEFT")
        page.expect(".position b", [start])
        page.press("p")
        page.find(".step:not([data-tone=pending])", "RequestClaim")
        page.press("p")
        page.click("[aria-label='Kind of breakpoint'] option", "Log words")
        page.fill("[aria-label=Breakpoint]", "starts")
        page.click("button", "Add")
        page.find(".point")
        run(page, "has logged “starts”")
        here = position(page)
        (chosen,) = page.texts(".chosen h2")
        page.press("UP")
        page.until(lambda: page.texts(".chosen h2") != [chosen])
        assert position(page) == here
        page.check_layout("debugger")

        host = page.find(".machine", "running job").get_attribute("data-host")
        page.click("button", "Freeze central/negotiator")
        page.click("button", "Thaw central/negotiator")
        page.click("button", "Kill submit/schedd")
        page.expect("[data-process='submit/schedd']", 0)
        page.click("button", f"Cut off {host}")
        page.find("button", f"Reconnect {host}")
        run(page, "has logged “starts”")
        page.find(".step", "job 1.0 run 2 starts")
        for width in (1280, 768, 390):
            page.resize(width)
            page.check_layout("debugger-faults")
        page.click("button", f"Power off {host}")
        page.click("button", f"Power on {host}")
        page.find(f"[data-process='{host}/master']")
        page.press("HOME")
        page.expect(".position b", [start])


def test_a_replay_opens_at_its_end_and_its_text_stays_text(page, serving, tmp_path):
    with SimulatedPool() as pool:
        pool.hold(pool.submit(executable="/bin/sleep", arguments=60), MARKUP)
        last, file = pool.step_number, pool.save(tmp_path / "run.json", note=MARKUP)
    with serving(None, file, command="debug") as server:
        page.open(server.url)
        assert position(page) == f"Step {last}"
        page.find(".notice", MARKUP)
        page.find("[data-process='submit/schedd']", MARKUP)
        page.click(".step", "ActOnJobs")
        page.find(".chosen .field", MARKUP)
        assert not page.texts("main img, main script")
        page.click("[aria-label=Scenario] option", "two-users")
        page.find("[data-process='submit/schedd']", "bob")
