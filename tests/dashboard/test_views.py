"""Each view in Chromium, against a real pool."""

import re
from urllib.parse import quote
from xml.etree import ElementTree

import pytest

from minicondor.htcondor import JobAction, JobEventType, JobStatus
from minicondor.testing import Pool

pytestmark = pytest.mark.browser
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>&amp;"


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    return expect


@pytest.fixture
def pool(shared_pool):
    yield shared_pool
    shared_pool.schedd.act(JobAction.Remove, "true")
    shared_pool.wait_for_empty_queue()


def gated(pool, name):
    """A program that runs until a file of this name is in the pool's folder."""
    return pool.script(f"{name}.sh", f"until [ -e {pool.folder}/{name} ]; do sleep 0.1; done")


def test_slots_fill_and_empty_and_messages_move(page, url, pool, expect):
    page.goto(url)
    expect(page.locator(".slot.free")).to_have_count(4)
    job = pool.submit(executable=gated(pool, "fill"), request_cpus=3)
    expect(page.locator(".packet").first).to_be_attached()
    expect(page.locator(".slot.claimed")).to_contain_text(str(job))
    expect(page.locator(".slot.free")).to_have_count(1)
    expect(page.locator(".feed li", has_text="RequestClaim")).to_contain_text("schedd → startd")
    expect(page.locator("[data-daemon=starter]")).to_contain_text("1 claim")
    expect(page.locator(".tile", has_text="Cores")).to_contain_text("3of 4")
    (pool.folder / "fill").touch()
    expect(page.locator(".slot.free")).to_have_count(4)
    expect(page.locator(".feed li", has_text="exits")).to_be_attached()
    expect(page.locator(".feed li", has_text="dies")).to_have_count(0)


def test_a_jobs_page_has_its_ad_events_and_diagram(page, url, pool, expect):
    job = pool.submit(executable=gated(pool, "story"))
    pool.wait_for(job, JobEventType.EXECUTE)
    page.goto(f"{url}#/queue/Running")
    page.get_by_role("link", name=str(job)).click()
    expect(page.locator(".events")).to_contain_text("001 executing")
    pool.kill("shadow")
    pool.wait_for(job, JobEventType.JOB_RECONNECTED)
    (pool.folder / "story").touch()
    told = re.compile("the shadow dies.*a new shadow.*023 reconnected.*005 terminated")
    expect(page.locator(".sequence")).to_contain_text(told)
    page.get_by_label("Filter").fill("numjobstarts")
    expect(page.locator("pre.attributes")).to_have_text("NumJobStarts = 1")
    page.locator(".step", has_text="ClaimGranted").click()
    expect(page.locator("pre", has_text="MachineResources")).to_contain_text("(hidden)")
    page.goto(f"{url}#/queue/Finished")
    expect(page.locator("tbody tr").first).to_contain_text("exit code 0")


def test_an_idle_job_says_why_and_can_be_tried_in_the_playground(page, url, pool, expect):
    job = pool.submit(executable="/bin/true", requirements="TARGET.Memory > 999999")
    page.goto(f"{url}#/job/{job}")
    expect(page.locator(".why")).to_contain_text("the nearest Memory on offer is 4096")
    page.get_by_role("link", name="Try it in the playground").click()
    expect(page.locator(".verdict", has_text="999999").locator(".pill")).to_have_text("false")
    slot = page.get_by_label("The slot ad")
    slot.fill(slot.input_value().replace("\nMemory = 4096", "\nMemory = 1000000"))
    expect(page.locator(".outcome")).to_contain_text("They match")


def test_the_playground_judges_each_clause_and_points_at_mistakes(page, url, expect):
    page.goto(f"{url}#/playground")
    expect(page.locator(".verdict .pill")).to_have_text(
        ["true", "false", "undefined", "true", "true"]
    )
    page.get_by_label("The job ad").fill("A = 1\nRequirements = (1 +\n")
    expect(page.locator(".mistake").first).to_contain_text("line 2")
    expect(page.locator(".verdict")).to_have_count(0)


def test_a_timeline_splits_each_bar_and_is_saved_as_svg(page, url, pool, expect):
    program = pool.script("work.sh", "sleep 1.5; echo done > result")
    jobs = pool.submit_many(3, executable=program, should_transfer_files="YES", request_memory=256)
    pool.wait_for_empty_queue()
    page.goto(f"{url}#/timeline")
    expect(page.locator("a.job")).to_have_count(3)
    bar = page.locator("a.job", has_text=str(jobs[0]))
    spans = bar.locator(".span").all()
    assert [span.get_attribute("data-tone") for span in spans] == [
        "waiting",
        "input",
        "running",
        "output",
    ]
    assert float(spans[2].get_attribute("width")) > float(spans[3].get_attribute("width"))
    expect(bar).to_contain_text(f"{pool.ad(jobs[0])['MemoryUsage']} MiB of 256 MiB")
    with page.expect_download() as saving:
        page.get_by_role("button", name="Save as SVG").click()
    saved = ElementTree.parse(saving.value.path()).getroot()
    fills = {part.get("fill") for part in saved.iter() if "span" in part.get("class", "")}
    assert saved.tag == "{http://www.w3.org/2000/svg}svg"
    assert len(fills) == 4 and all(fill.startswith("rgb") for fill in fills)


def test_a_dags_nodes_change_colour(page, url, pool, expect):
    (pool.folder / "node.sub").write_text("executable = $(program)\nqueue\n")
    programs = {"top": "/bin/true", "slow": gated(pool, "dag"), "<b>bad": "/bin/false"}
    programs |= {"last": "/bin/true", "never": "/bin/true"}
    lines = [f'JOB {n} node.sub\nVARS {n} program="{p}"' for n, p in programs.items()]
    lines += [
        f"JOB many{number} node.sub NOOP\nPARENT last CHILD many{number}" for number in range(40)
    ]
    lines += ["PARENT top CHILD slow <b>bad", "PARENT slow CHILD last", "PARENT <b>bad CHILD never"]
    (pool.folder / "work.dag").write_text("\n".join(lines) + "\n")
    pool.run("mc_submit_dag", "work.dag")
    page.goto(f"{url}#/dag")

    def outline(name, state):
        box = page.locator(".box").filter(has=page.locator(".name", has_text=name))
        expect(box).to_have_attribute("data-tone", state)
        return box.locator("rect").evaluate("rect => getComputedStyle(rect).stroke")

    states = {"top": "done", "slow": "running", "<b>bad": "failed", "last": "waiting"}
    assert len({outline(name, state) for name, state in states.items()}) == 4
    outline("never", "futile")
    expect(page.locator(".link")).to_have_count(5)
    (pool.folder / "dag").touch()
    outline("40 nodes", "done")


def test_fair_share_is_drawn_over_time(page, url, pool, expect):
    page.goto(f"{url}#/shares")
    for user, cores in (("ada", 3), ("grace", 1)):
        pool.submit(executable=gated(pool, "share"), accounting_group_user=user, request_cpus=cores)
        expect(page.locator("tr", has_text=user).locator("td").nth(1)).to_have_text(str(cores))
    drawn = page.evaluate(
        """() => [...document.querySelectorAll(".area")]
            .map(area => [area.textContent.split("@")[0], area.getBBox().height])"""
    )
    assert dict(drawn)["ada"] > 100
    expect(page.locator(".curve", has_text="grace")).to_be_attached()


def test_a_job_whose_name_is_html_stays_text_in_every_view(page, url, pool, expect):
    job = pool.submit(
        executable=gated(pool, "markup"),
        batch_name=MARKUP,
        arguments=MARKUP,
        requirements=f'Name != "{MARKUP}"',
    )
    pool.wait_for(job, JobEventType.EXECUTE)
    pool.schedd.act(JobAction.Hold, [str(job)], MARKUP)
    pool.wait_for(job, JobEventType.JOB_HELD)
    places = {
        "queue": "tbody",
        f"job/{job}": ".why",
        f"job/{job}/": ".events",
        f"job/{job}//": "pre.attributes",
        f"playground/{job}": ".verdict >> nth=0",
        f"timeline/{quote(f'name:{MARKUP}', safe='')}": "select",
        f"job/{quote(MARKUP, safe='')}": ".trouble",
    }
    for view, place in places.items():
        page.goto(f"{url}#/{view}")
        expect(page.locator(place)).to_contain_text(MARKUP)
        expect(page.locator("main img, main script")).to_have_count(0)
    page.goto(f"{url}#/timeline")
    expect(page.locator("a.job")).to_have_count(1)
    with page.expect_download() as saving:
        page.get_by_role("button", name="Save as SVG").click()
    saved = ElementTree.parse(saving.value.path()).getroot()
    assert not [part for part in saved.iter() if part.tag.endswith(("script", "img"))]
    assert MARKUP[:40] in "".join(saved.itertext())


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_view_fits_a_laptop_in_both_themes(page, url, pool, expect, scheme):
    job = pool.submit(executable="/bin/true", batch_name="long" * 100, requirements="false")
    pool.wait_for(job, JobStatus.IDLE)
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 1024, "height": 700})
    brightness = "() => +getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]"
    for view in ("pool", "queue", f"job/{job}", "timeline", "dag", "shares", "playground"):
        page.goto(f"{url}#/{view}")
        shown = page.locator(f"[data-view={view.partition('/')[0]}]")
        expect(shown.locator(".slot, td, .job, .box, .verdict, .empty").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 1024, view
    assert (page.evaluate(brightness) > 128) == (scheme == "light")
    page.get_by_role("button", name="Switch between light and dark").click()
    assert (page.evaluate(brightness) > 128) == (scheme == "dark")


def test_an_empty_pool_a_stopped_pool_and_a_stopped_dashboard(page, serving, expect):
    with Pool() as pool, serving(pool) as server:
        views = {"queue": "The queue is empty", "timeline": "No jobs to draw"}
        views |= {"dag": "No DAG has run here", "shares": "Nobody has used the pool yet"}
        for view, words in views.items():
            page.goto(f"{server.url}#/{view}")
            expect(page.locator("main")).to_contain_text(words)
        page.goto(f"{server.url}#/pool")
        pool.down()
        expect(page.get_by_role("alert")).to_contain_text("The pool does not answer")
        pool.up()
        expect(page.get_by_role("status")).to_have_text("Live")
        expect(page.locator(".slot.free")).to_have_count(4)
    expect(page.get_by_role("alert")).to_contain_text("The dashboard has stopped")


@pytest.mark.timeout(300)
def test_a_queue_of_100000_jobs_is_paged_and_searched(page, serving, expect):
    with Pool(timeout=240) as pool, serving(pool) as server:
        description = "executable = /bin/true\nrequirements = false\nqueue 100000\n"
        pool.run("mc_submit", "-", input=description)
        needle = pool.submit(executable="/bin/true", batch_name="needle", hold=True)
        page.goto(f"{server.url}#/queue")
        ids = page.locator("tbody td:first-child")
        expect(ids).to_have_text([f"1.{proc}" for proc in range(50)])
        expect(page.get_by_role("button", name="Idle")).to_contain_text("100,000")
        page.get_by_role("button", name="Next").click()
        expect(ids.first).to_have_text("1.50")
        page.get_by_role("button", name="Previous").click()
        expect(ids.first).to_have_text("1.0")
        for search, found in (
            ("needle", str(needle)),
            ("=ProcId == 777", "1.777"),
            ("1.99999",) * 2,
        ):
            page.get_by_label("Search").fill(search)
            expect(ids).to_have_text([found])
        ids.get_by_role("link").click()
        expect(page.locator(".events")).to_contain_text("000 submitted")
        page.get_by_role("link", name="Its batch's timeline").click()
        expect(page.locator("a.job")).to_have_count(500)
