"""What each view of the dashboard does, in a browser, against a real pool."""

import re
from urllib.parse import quote
from xml.etree import ElementTree

import pytest

from minicondor.htcondor import JobAction, JobEventType
from minicondor.testing import Pool

pytestmark = pytest.mark.browser
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>&amp;"
IDS = "tbody td:first-child"


@pytest.fixture
def pool(shared_pool):
    yield shared_pool
    shared_pool.schedd.act(JobAction.Remove, "true")
    shared_pool.wait_for_empty_queue()


def gated(pool, name):
    """A program that runs until a file of this name is in the pool's folder."""
    return pool.script(f"{name}.sh", f"until [ -e {pool.folder}/{name} ]; do sleep 0.1; done")


def submit_dag(pool, name, lines, **programs):
    (pool.folder / "node.sub").write_text("executable = $(program)\nqueue\n")
    nodes = [f'JOB {n} node.sub\nVARS {n} program="{p}"' for n, p in programs.items()]
    (pool.folder / name).write_text("\n".join([*nodes, *lines]) + "\n")
    return pool.submit_dag(name)


def test_slots_fill_and_empty_and_messages_move(page, url, pool):
    page.open(url)
    page.expect(".slot.free", 4)
    job = pool.submit(executable=gated(pool, "fill"), request_cpus=3)
    page.find(".packet")
    page.find(".slot.claimed", str(job))
    page.expect(".slot.free", 1)
    page.find(".feed li", f"RequestClaim{job}schedd → startd")
    page.find("[data-daemon=starter]", "1 claim")
    page.find(".tile", "3of 4")
    (pool.folder / "fill").touch()
    page.expect(".slot.free", 4)
    page.find(".feed li", "exits")
    assert not page.texts(".feed li", "dies")


def test_a_jobs_page_has_its_ad_events_and_diagram(page, url, pool):
    job = pool.submit(executable=gated(pool, "story"))
    pool.wait_for(job, JobEventType.EXECUTE)
    page.open(f"{url}#/queue/Running")
    page.click("td a", str(job))
    page.find(".events", "001 executing")
    pool.kill("shadow")
    pool.wait_for(job, JobEventType.JOB_RECONNECTED)
    (pool.folder / "story").touch()
    page.find(".sequence", "005 terminated")
    told = "the shadow dies.*a new shadow.*023 reconnected.*005 terminated"
    assert re.search(told, page.texts(".sequence")[0])
    page.fill("[aria-label=Filter]", "numjobstarts")
    page.expect(".ad", ["NumJobStarts = 1"])
    page.click(".step", "ClaimGranted")
    page.find(".opened", "(hidden)")
    page.open(f"{url}#/queue/Finished")
    page.find("tbody tr:first-child", "exit code 0")


def test_an_idle_job_says_why_and_can_be_tried_in_the_playground(page, url, pool):
    job = pool.submit(executable="/bin/true", requirements="TARGET.Memory > 999999")
    page.open(f"{url}#/queue")
    page.find("td[data-label='Where, or why']", "999999")
    page.click("td a", str(job))
    page.find(".why", "the nearest Memory on offer is 4096")
    page.click("a", "Try it in the playground")
    page.find(".verdict", "falseTARGET.Memory > 999999")
    slot = page.find("[name=slot]").get_property("value")
    page.fill("[name=slot]", slot.replace("\nMemory = 4096", "\nMemory = 1000000"))
    page.find(".outcome", "They match")


def test_the_playground_judges_each_clause_and_points_at_mistakes(each_page, url):
    each_page.open(f"{url}#/playground")
    each_page.expect(".verdict .pill", ["true", "false", "undefined", "true", "true"])
    each_page.fill("[name=job]", "A = 1\nRequirements = (1 +\n")
    each_page.find(".mistake", "line 2")
    each_page.expect(".verdict", 0)


def test_a_timeline_splits_each_bar_and_is_saved_as_svg(each_page, url, pool):
    page, program = each_page, pool.script("work.sh", "sleep 1.5; echo done > result")
    jobs = pool.submit_many(3, executable=program, should_transfer_files="YES", request_memory=256)
    pool.wait_for_empty_queue()
    page.open(f"{url}#/timeline")
    page.expect("a.job", 3)
    page.find("a.job", f"{pool.ad(jobs[0])['MemoryUsage']} MiB of 256 MiB")
    spans = page.run(
        "return [...document.querySelector('a.job').querySelectorAll('.span')]"
        ".map((span) => [span.dataset.tone, span.getBBox().width])"
    )
    assert [phase for phase, _ in spans] == ["waiting", "input", "running", "output"]
    assert spans[2][1] > spans[3][1]
    saved = ElementTree.parse(page.download("Save as SVG", "timeline.svg")).getroot()
    fills = {part.get("fill") for part in saved.iter() if "span" in part.get("class", "")}
    assert saved.tag == "{http://www.w3.org/2000/svg}svg"
    assert len(fills) == 4 and all(fill.startswith("rgb") for fill in fills)


def test_a_dags_nodes_change_colour_and_its_job_is_counted(page, url, pool):
    programs = {"top": "/bin/true", "slow": gated(pool, "dag"), "<b>bad": "/bin/false"}
    programs |= {"last": "/bin/true", "never": "/bin/true"}
    lines = [f"JOB many{n} node.sub NOOP\nPARENT last CHILD many{n}" for n in range(40)]
    lines += ["PARENT top CHILD slow <b>bad", "PARENT slow CHILD last", "PARENT <b>bad CHILD never"]
    submit_dag(pool, "work.dag", lines, **programs)
    page.open(f"{url}#/dag")

    def outline(name, state):
        box = page.find(f".box[data-tone={state}]", name)
        return page.run("return getComputedStyle(arguments[0].children[1]).stroke", box)

    states = {"top": "done", "slow": "running", "<b>bad": "failed", "last": "waiting"}
    assert len({outline(name, state) for name, state in states.items()}) == 4
    outline("never", "futile")
    page.expect(".link", 5)
    page.open(f"{url}#/queue/Running")
    page.expect(IDS, 2)
    page.find("button", "Running2")
    (pool.folder / "dag").touch()
    page.open(f"{url}#/dag")
    outline("40 nodes", "done")


def test_a_removed_dag_and_one_that_was_run_again(page, url, pool):
    programs = {"first": "/bin/true", "second": gated(pool, "never"), "third": "/bin/true"}
    order = ["PARENT first CHILD second", "PARENT second CHILD third"]
    removed = submit_dag(pool, "removed.dag", order, **programs)
    page.open(f"{url}#/dag/{removed}")
    page.find(".box[data-tone=running]", "second")
    pool.remove(removed)
    page.find(".bar > .pill", "Removed")
    page.until(lambda: not page.texts(".box:is([data-tone=waiting], [data-tone=running])"))
    assert page.texts(".box:is([data-tone='not run'], [data-tone=futile])", "third")

    programs["second"] = pool.script("mended.sh", f"test -e {pool.folder}/mended")
    pool.wait_for(failed := submit_dag(pool, "again.dag", order, **programs))
    (pool.folder / "mended").touch()
    pool.wait_for(rescue := pool.submit_dag("again.dag"))
    page.open(f"{url}#/dag/{rescue}")
    page.expect(".box[data-tone=done]", 3)
    page.run("arguments[0].focus()", page.find("select"))
    page.press("DOWN")
    page.find(".later", f"job {rescue}")
    for state, name in (("done", "first"), ("failed", "second"), ("futile", "third")):
        page.find(f".box[data-tone={state}]", name)
    assert page.driver.current_url.endswith(str(failed)) and page.focused() == "DAG"


def test_fair_share_tells_a_young_pools_users_apart(page, url, pool):
    page.open(f"{url}#/shares")
    for user, cores in (("ada", 3), ("grace", 1)):
        pool.submit(executable=gated(pool, "share"), accounting_group_user=user, request_cpus=cores)
        page.find("tr", f"{user}{cores}")
    height = "return arguments[0].getBBox().height"
    page.until(lambda: page.run(height, page.find(".area", "ada")) > 100)
    end = "return [...arguments[0].points].at(-1).y"
    curves = [page.find(".curve", user) for user in ("ada", "grace")]
    page.until(lambda: page.run(end, curves[1]) - page.run(end, curves[0]) > 10)
    assert all(re.fullmatch(r"\d+\.\d\d", text) for text in page.texts("[data-label=Priority]"))


def test_a_job_whose_name_is_html_stays_text_in_every_view(page, url, pool):
    commands = {"batch_name": MARKUP, "arguments": MARKUP, "requirements": f'Name != "{MARKUP}"'}
    job = pool.submit(executable=gated(pool, "markup"), **commands)
    pool.wait_for(job, JobEventType.EXECUTE)
    pool.hold(job, MARKUP)
    pool.wait_for(job, JobEventType.JOB_HELD)
    batch = quote(f"name:{MARKUP}", safe="")
    for view, place in [
        ("queue", "tbody"),
        *((f"job/{job}", place) for place in (".why", ".events", ".ad")),
        (f"playground/{job}", ".verdict"),
        (f"job/{quote(MARKUP, safe='')}", ".trouble"),
        (f"report/{batch}", ".outcomes"),
        (f"timeline/{batch}", "select"),
    ]:
        page.open(f"{url}#/{view}")
        page.find(place, MARKUP)
        assert not page.texts("main img, main script")
    page.expect("a.job", 1)
    saved = ElementTree.parse(page.download("Save as SVG", "timeline.svg")).getroot()
    assert not [part for part in saved.iter() if part.tag.endswith(("script", "img"))]
    assert MARKUP[:40] in "".join(saved.itertext())


def test_the_last_page_gives_way_when_its_jobs_leave(page, url, pool):
    jobs = pool.submit_many(120, executable="/bin/true", requirements="false", hold=True)
    page.open(f"{url}#/queue/Held")
    page.find(".pager", "Jobs 1 to 50 of 120")
    page.run("arguments[0].select()", page.find("[aria-label=Page]"))
    page.press("3", "ENTER")
    page.find(".pager", "Jobs 101 to 120 of 120")
    pool.release(jobs[100:])
    page.find(".pager", "Jobs 51 to 100 of 100")
    page.find("button", "Held100")
    assert page.driver.current_url.endswith("?page=2")


def test_the_address_keeps_the_page_and_the_search(each_page, url, pool):
    page = each_page
    pool.submit(executable="/bin/true", hold=True)
    jobs = pool.submit_many(60, executable="/bin/echo", arguments="wanted", hold=True)
    page.open(f"{url}#/queue")
    page.click("[aria-label=Search]")
    page.press("wanted")
    page.find(".pager", "of 60")
    page.click("button", "Held")
    page.until(lambda: page.driver.title.startswith("Held jobs"))
    page.click("button", "Next")
    page.expect(IDS, second := list(map(str, jobs[50:])))
    assert page.focused() == "Next"
    page.click("td a", second[0])
    page.find("h1", second[0])
    for come_back in (page.driver.back, page.driver.refresh):
        come_back()
        page.expect(IDS, second)
        assert page.find("[aria-label=Search]").get_property("value") == "wanted"


def test_rows_change_in_place(each_page, url, pool):
    page = each_page
    first, job = pool.submit_many(2, executable="/bin/echo", arguments="kept", hold=True)
    page.open(f"{url}#/queue")
    page.run(
        "arguments[0].focus();"
        "getSelection().selectAllChildren(arguments[0].closest('tr').querySelector('code'))",
        page.find("td a", str(job)),
    )
    before = page.focused()
    pool.remove(first)
    page.expect(IDS, [str(job)])
    age = page.texts("[data-label=For]")
    page.until(lambda: page.texts("[data-label=For]") != age)
    assert (page.focused(), page.run("return String(getSelection())")) == (before, "echo kept")
    assert before == str(job)


def test_an_empty_pool_a_frozen_or_stopped_one_and_a_stopped_dashboard(page, serving):
    with Pool() as pool, serving(pool) as server:
        views = {"queue": "The queue is empty", "timeline": "No jobs to draw"}
        views |= {"dag": "No DAG has run here", "shares": "Nobody has used the pool yet"}
        for view, words in (views | {"report": "No jobs to report on"}).items():
            page.open(f"{server.url}#/{view}")
            page.find("main", words)
        pool.freeze("schedd")
        page.find("#banner", "The pool does not answer")
        page.expect("#contact", ["Disconnected"])
        assert page.texts("#banner code") and not page.texts("#banner", "`")
        pool.thaw("schedd")
        page.expect("#contact", ["Live"])

        page.open(f"{server.url}#/playground")
        page.find(".verdict")
        pool.down()
        page.expect("#contact", ["Disconnected"])
        page.open(f"{server.url}#/pool")
        # From here on a view that rests never wakes by itself, so only regained contact can.
        page.run("const set = setTimeout; setTimeout = (f, ms) => ms === 500 || set(f, ms)")
        pool.up()
        page.expect("#contact", ["Live"])
        page.find(".tiles")
    page.find("#banner", "The dashboard has stopped")


@pytest.mark.timeout(300)
def test_a_queue_of_100000_jobs_is_paged_and_searched(page, serving):
    with Pool(timeout=240) as pool, serving(pool) as server:
        description = "executable = /bin/true\nrequirements = false\nqueue 100000\n"
        pool.run("mc_submit", "-", input=description)
        needle = pool.submit(executable="/bin/true", batch_name="needle", hold=True)
        page.open(f"{server.url}#/queue")
        page.expect(IDS, [f"1.{proc}" for proc in range(50)])
        page.find("button", "Idle100,000")
        page.open(f"{server.url}#/queue/?page=2000")
        page.find(".pager", "Jobs 99,951 to 100,000 of 100,001")
        searches = {"needle": str(needle), "=ProcId == 777": "1.777", "1.99999": "1.99999"}
        for search, found in searches.items():
            page.fill("[aria-label=Search]", search)
            page.expect(IDS, [found])
        page.click("td a")
        page.find(".events", "000 submitted")
        page.click(".head a", "Timeline")
        page.expect("a.job", 500)
