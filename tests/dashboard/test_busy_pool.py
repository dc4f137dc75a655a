"""Every view in both browsers, wide and narrow, on a pool of three hosts where much has failed."""

import os
import subprocess

import pytest

from minicondor.config import PoolFolder
from minicondor.htcondor import JobAction, JobStatus
from minicondor.testing import Pool
from minicondor.tools.lifecycle.shutdown import stop_pool

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]
HOLD_REASON = "the input of this job is not on the shared disk yet; see `ls /data/run7` and ask ada"
DAG = """\
JOB prepare ok.sub NOOP
JOB three_jobs three.sub
JOB post_fails ok.sub
SCRIPT POST post_fails /bin/false after
JOB pre_fails ok.sub
SCRIPT PRE pre_fails /bin/false before
JOB cannot_submit missing.sub
JOB align_reads_sample01 ok.sub NOOP
JOB align_reads_sample02 ok.sub NOOP
JOB merge ok.sub
PARENT prepare CHILD three_jobs post_fails pre_fails cannot_submit align_reads_sample01
PARENT prepare CHILD align_reads_sample02
"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    homes = []
    with Pool(timeout=200) as pool:
        try:
            for name in ("node1", "node2"):
                homes.append(home := tmp_path_factory.mktemp(name) / "pool")
                knobs = ("--set", "NUM_CPUS=2", "--set", "MEMORY=2048", "--set", "DOCKER=")
                subprocess.run(
                    ["minicondor", "join", "--name", name, *knobs],
                    input=pool.run("minicondor", "invite", "--execute").stdout,
                    env=os.environ | pool.environment | {"MINICONDOR_POOL": str(home)},
                    text=True,
                    check=True,
                )
            submit_work(pool)
            yield pool
        finally:
            for home in homes:
                stop_pool(PoolFolder(home), fast=True)


def submit_work(pool):
    program = pool.script("three.sh", 'test "$1" != 1 || exit 9')
    shards = [f"shard{number:02}" for number in range(98)]
    dag = DAG + "".join(f"JOB {name} ok.sub NOOP\n" for name in shards)
    dag += "".join(f"SCRIPT PRE {name} /bin/false\n" for name in shards[10:40:10])
    dag += f"PARENT align_reads_sample02 CHILD {' '.join(shards)}\n"
    dag += f"PARENT {' '.join(shards)} CHILD merge\n"
    cities = ["Oslo", "New York", "Lima", "Cairo", "Perth", "Quito", "Pune", "Rome"]
    for name, text in {
        "ok.sub": "executable = /bin/true\nqueue\n",
        "three.sub": f"executable = {program}\narguments = $(Process)\nqueue 3\n",
        "reads.dag": dag,
        "rows.csv": "".join(f"{city},{n}\n" for n, city in enumerate(cities)),
    }.items():
        (pool.folder / name).write_text(text)
    with pytest.warns(match="missing.sub does not exist"):
        pool.dag = pool.submit_dag("reads.dag")
    fit = 'sleep 1.$1; case $1 in 1|4) echo "no <data> for $1" >&2; exit 1;; 6) kill -9 $$;; esac'
    sweep = f"executable = {pool.script('fit.sh', fit)}\narguments = $(n)\nerror = fit.$(n).err\n"
    sweep += "batch_name = cities\nrequest_memory = 64\nqueue city, n from rows.csv\n"
    pool.sweep = int(float(pool.run("mc_submit", "-terse", input=sweep).stdout.split()[0]))
    pool.wait_for(pool.sweep)
    pool.wait_for(pool.dag)
    pool.idle = pool.submit(executable="/bin/true", requirements="TARGET.Memory > 999999")
    pool.held, pool.removed = pool.submit_many(2, executable="/bin/true", requirements="false")
    pool.hold(pool.held, HOLD_REASON)
    pool.schedd.act(JobAction.Remove, [str(pool.removed)], "a mistake")
    for user, count, cores in (("ada", 2, 2), ("grace", 4, 1)):
        commands = {"accounting_group_user": user, "request_cpus": cores, "batch_name": user}
        jobs = pool.submit_many(count, executable="/bin/sleep", arguments=3600, **commands)
        pool.wait_for(jobs, JobStatus.RUNNING)
    pool.submit(executable="/bin/sleep", arguments=30, batch_name="long" * 100)


@pytest.fixture(scope="module")
def url(pool, serving):
    with serving(pool) as server:
        yield server.url


@pytest.mark.parametrize("width", [1280, 768, 390])
def test_every_view_can_be_read(each_page, url, pool, width):
    page, titles = each_page, set()
    views = {
        "pool": ".slot.claimed",
        "queue": ".jobs td",
        f"job/{pool.idle}": ".why td",
        f"job/{pool.sweep}.1": ".step",
        "report/name:cities": ".bin",
        "timeline/name:cities": ".span",
        "dag": ".box",
        "shares": ".curve",
        "playground": ".verdict",
    }
    page.resize(width)
    for number, (view, drawn) in enumerate(views.items()):
        page.open(f"{url}#/{view}")
        page.find(f"[data-view={view.partition('/')[0]}] {drawn}")
        page.check_layout(f"{number}-{view.partition('/')[0]}")
        titles.add(page.driver.title)
        assert page.run(_UNREADABLE) == [], view
    assert len(titles) == len(views)


# Cells with no room, tabs out of sight, and the text of charts that has shrunk.
_UNREADABLE = """
    const all = (selector) => [...document.querySelectorAll(selector)]
        .filter((each) => each.textContent.trim());
    const box = (each) => each.getBoundingClientRect();
    return [
        ...all("td").filter((cell) => box(cell).width < Math.min(90, 4 * cell.textContent.length)),
        ...all("nav a").filter((tab) => box(tab).right > innerWidth),
        ...all("svg text").filter((text) => text.getScreenCTM().a < 0.75),
    ].map((each) => each.outerHTML);
"""


def test_each_host_shows_its_slots(each_page, url):
    each_page.open(url)
    each_page.expect(".host", 3)
    each_page.expect(".slot.claimed", 6)
    each_page.find("[data-daemon=startd]", "3 hosts")
    each_page.run("arguments[0].querySelector('a').click()", each_page.find(".host", "node2"))
    each_page.find(".lanes", "starter")


def test_a_failed_node_says_why_and_leads_to_what_failed(page, url, pool):
    page.open(f"{url}#/dag")
    page.expect(".bar > .pill", ["Failed"])
    page.find("option", "(failed)")
    for name in ("align_reads_sample01", "align_reads_sample02"):
        page.find(".box .name", name)
    page.find(".failures tr", "three_jobsfailedJob")
    for name, words in {
        "post_fails": "The POST script /bin/false after",
        "pre_fails": "The PRE script /bin/false before",
        "cannot_submit": "Submitting missing.sub",
    }.items():
        page.click(".box", name)
        page.find(".chosen tr", f"{name}failed{words}")
        assert page.texts(".chosen [data-label=Why]") != [""]
    page.click(".box", "3 nodes failed")
    page.expect(".chosen td:first-child", ["shard10", "shard20", "shard30"])
    page.click(".box", "three_jobs")
    page.expect(".head .pill, .ending", ["Failed", "exit code 9"])


def test_reasons_are_whole_and_their_code_is_code(page, url, pool):
    page.open(f"{url}#/queue/Held")
    cell = page.find("td", HOLD_REASON.replace("`", ""))
    assert page.run("return arguments[0].scrollWidth <= arguments[0].clientWidth", cell)
    page.find("td code", "ls /data/run7")
    page.open(f"{url}#/queue/Finished?search={pool.removed}")
    page.find("td", "a mistake")
    page.click("td a")
    page.find(".why", "a mistake")


def test_a_report_groups_failures_and_plots_usage(page, url, pool):
    page.open(f"{url}#/queue/Finished?search=cities")
    page.expect("tbody tr", 8)
    page.click("td a", "Report")
    page.find(".outcomes", "succeeded5failed3")
    page.expect(".group h2", ["exit code 1", "signal 9 (SIGKILL)"])
    page.find(".group tr", "city=New York")
    page.expect(".stderr", ["no <data> for 1"])
    page.find(".mark", "asked for 64 MiB")
    page.expect(".histogram", 2)
    page.open(f"{url}#/job/{pool.dag}")
    page.click(".head a", "Report")
    page.find(".outcomes", "106 nodes")
    page.find(".group", "post_fails")


def test_the_timelines_menu_keeps_the_focus(page, url):
    page.open(f"{url}#/timeline")
    page.find(".span")
    page.run("arguments[0].focus()", page.find("select"))
    page.press("DOWN")
    page.find(".chart .title", "grace")
    assert page.focused() == "Batch"


def test_the_theme_has_a_switch(each_page, url):
    brightness = "return +getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] > 128"
    each_page.open(url)
    each_page.find(".slot")
    was_light = each_page.run(brightness)
    each_page.click("#theme")
    assert each_page.run(brightness) != was_light
    each_page.check_layout("dark")
