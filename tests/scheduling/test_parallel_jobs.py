import pytest

from minicondor.daemons.simulation import SimulatedPool
from minicondor.errors import MinicondorError
from minicondor.eventlog.event_types import JobEventType as Event
from minicondor.htcondor.schedd import JobAction
from minicondor.model.jobs import JobId, JobStatus
from minicondor.submit.description import Description
from minicondor.wire.analysis import AnalyzeJobs

ALL = {"+ParallelShutdownPolicy": '"WAIT_FOR_ALL"'}


@pytest.fixture
def pool():
    with SimulatedPool(workers=2, timeout=9000, NUM_CPUS=2, JOB_DEFAULT_LEASE_DURATION=60) as pool:
        pool.script("node.sh", "echo $1 $_CONDOR_PROCNO/$_CONDOR_NPROCS $_CONDOR_SLOT; sleep $1")
        yield pool


def parallel(pool, nodes, seconds, **more):
    commands = {"universe": "parallel", "executable": "node.sh", "should_transfer_files": "YES"}
    return pool.submit(commands | {"machine_count": nodes, "arguments": seconds} | more)


def submit_file(pool, text):
    (path := pool.folder / "job.sub").write_text(text)
    description = Description(pool._sim.machines["submit"].config, folder=pool.folder, warn=print)
    description.read_file(str(path))
    [cluster] = pool.schedd.submit_clusters(description.clusters, print)
    return [JobId(cluster.id, proc) for proc in range(len(cluster.procs))]


def codes(pool, job, *wanted):
    return [int(event.type) for event in pool.events(job) if not wanted or event.type in wanted]


def why(pool, job):
    return pool.collector.peer.call(AnalyzeJobs([pool.ad(job)])).analyses[0].reasons[0].text


def test_every_node_knows_its_number_and_the_log_tells_of_each(pool):
    job = parallel(pool, 4, "1$(Node)", output="out.$(Node)", **ALL)
    ad = pool.wait_for(job)
    said = [(pool.folder / f"out.{node}").read_text().split()[:2] for node in range(4)]
    assert said == [[f"1{node}", f"{node}/4"] for node in range(4)]
    assert codes(pool, job, 0, 1, 4, 5, 14, 15) == [0, 14, 14, 14, 14, 1, 15, 15, 15, 15, 5]
    assert [e["Node"] for e in pool.events(job) if e.type is Event.NODE_TERMINATED] == [0, 1, 2, 3]
    assert (ad["NumJobStarts"], len(ad["AllRemoteHosts"].split(","))) == (1, 4)


def test_the_job_ends_with_node_0_and_no_output_is_lost(pool):
    began = pool.now()
    assert pool.wait_for(parallel(pool, 3, "$(Node)000", output="out"))["ExitCode"] == 0
    assert pool.now() - began < 30
    said = [(pool.folder / name).read_text().split()[1] for name in ("out", "out.1", "out.2")]
    assert said == ["0/3", "1/3", "2/3"]


TWO_KINDS = """
universe = parallel
executable = node.sh
arguments = 50
log = two.log
output = out.$(Node)
machine_count = 2
queue
requirements = Machine == "worker1"
queue
"""


def test_queue_statements_make_one_job_of_different_nodes(pool):
    first, second = submit_file(pool, TWO_KINDS)
    pool.wait_for(second, JobStatus.RUNNING)
    hosts = [slot.partition("@")[2] for slot in pool.ad(first)["AllRemoteHosts"].split(",")]
    assert hosts == ["worker2", "worker2", "worker1", "worker1"]
    pool.hold(second)
    assert pool.status(first) is pool.status(second) is JobStatus.HELD
    pool.release(second)
    assert [ad["ExitCode"] for ad in pool.wait_for([first, second])] == [0, 0]
    assert (pool.folder / "out.3").read_text().split()[1] == "3/4"
    removed = submit_file(pool, TWO_KINDS)
    pool.schedd.act(JobAction.Remove, list(map(str, removed)))
    pool.wait_for_empty_queue()
    assert [pool.status(job) for job in removed] == [JobStatus.REMOVED] * 2


def test_every_proc_counts_the_runs(pool):
    first, second = submit_file(pool, TWO_KINDS)
    pool.advance(10)
    pool.evict(second)
    assert [ad["NumShadowStarts"] for ad in pool.wait_for([first, second])] == [2, 2]


@pytest.mark.simulation
def test_a_dag_waits_for_a_job_of_several_procs_once(pool):
    (pool.folder / "two.sub").write_text(TWO_KINDS)
    (pool.folder / "a.dag").write_text("JOB A two.sub\nJOB B two.sub\nPARENT A CHILD B\n")
    assert pool.wait_for(pool.submit_dag("a.dag"), timeout=200)["ExitCode"] == 0


@pytest.mark.simulation
def test_no_node_starts_until_all_are_ready(pool):
    pool.cut_at("AwaitNodes")
    pool.freeze("startd", "worker2")
    job = parallel(pool, 4, 10)
    pool.advance(100)
    assert not codes(pool, job, Event.NODE_EXECUTE)
    pool.thaw("startd", "worker2")
    assert pool.wait_for(job)["NumJobStarts"] == 1


def test_a_node_with_slow_inputs_holds_the_others_back(pool):
    late = int(pool.now()) + 15
    text = TWO_KINDS.replace("requirements", f"deferral_time = {late}\nrequirements")
    job = submit_file(pool, text)[0]
    pool.wait_for(job, JobStatus.RUNNING)
    pool.advance(10)
    assert not codes(pool, job, Event.NODE_EXECUTE)
    assert pool.wait_for(job)["JobCurrentStartExecutingDate"] >= late


@pytest.mark.simulation
def test_large_jobs_take_turns(pool):
    jobs = []
    for pool.user in ("alice", "bob", "carol"):
        jobs.append(parallel(pool, 3, 20))
    assert [ad["NumJobStarts"] for ad in pool.wait_for(jobs, timeout=100)] == [1, 1, 1]


@pytest.mark.parametrize("other", ["alice", "bob"])
@pytest.mark.simulation
def test_a_stream_of_small_jobs_does_not_starve_it(pool, other):
    pool.user = other
    pool.submit_many(40, executable="node.sh", arguments="2$(ProcId)")
    pool.advance(5)
    pool.user = "alice"
    job = parallel(pool, 4, 1)
    pool.advance(1)
    assert why(pool, job) == "it needs 4 slots at once: it has 0 free, and lacks 4"
    pool.wait_for(job, timeout=60)


@pytest.mark.simulation
def test_slots_are_not_kept_for_ever(pool):
    pool.submit(executable="node.sh", arguments=700)
    pool.advance(5)
    job = parallel(pool, 4, 1)
    pool.advance(5)
    small = pool.submit(executable="node.sh", arguments=1)
    pool.advance(500)
    assert pool.status(small) is JobStatus.IDLE
    assert "has 3 free, and lacks 1" in why(pool, job)
    pool.wait_for(small, timeout=150)
    pool.wait_for(job)


def test_a_job_too_large_for_the_pool_keeps_nothing(pool):
    job = parallel(pool, 5, 1)
    pool.advance(5)
    assert "even an empty pool has only 4, so it lacks 1" in why(pool, job)
    pool.wait_for(pool.submit(executable="node.sh", arguments=1), timeout=10)


@pytest.mark.parametrize("host", ["worker1", "worker2"])
@pytest.mark.simulation
def test_losing_a_host_evicts_the_job_once(pool, host):
    job = parallel(pool, 4, 300)
    pool.advance(10)
    pool.power_off(host, seconds=200)
    assert pool.wait_until(lambda: pool.ad(job).get("CompletionDate"))
    assert codes(pool, job, 1, 4, 5, 24) == [1, 24, 4, 1, 5]


@pytest.mark.parametrize("daemon", ["schedd", "shadow", "starter", "startd"])
@pytest.mark.simulation
def test_a_daemon_that_dies_costs_nothing(pool, daemon):
    job = parallel(pool, 4, 100, **ALL)
    pool.advance(10)
    pool.kill(daemon)
    assert pool.wait_for(job)["NumJobStarts"] == pool.starts(job) == 1


def test_a_job_stays_within_one_scheduling_group(pool):
    for host, group in (("a1", "a"), ("b1", "b"), ("b2", "b")):
        dedicated = {"DedicatedScheduler": '"DedicatedScheduler@submit"'}
        pool.add_host(
            host,
            ParallelSchedulingGroup=f'"{group}"',
            STARTD_ATTRS="ParallelSchedulingGroup DedicatedScheduler",
            START="Scheduler =?= $(DedicatedScheduler)",
            **dedicated,
        )
    pool.advance(10)
    ad = pool.wait_for(parallel(pool, 3, 1, **{"+WantParallelSchedulingGroups": "true"}))
    assert {slot.partition("@")[2] for slot in ad["AllRemoteHosts"].split(",")} == {"b1", "b2"}


def test_claims_get_cores_of_their_own(pool):
    pool.add_host("bound", ASSIGN_CPU_AFFINITY=True, NUM_CPUS=4)
    pool.advance(10)
    job = parallel(pool, 2, 100, request_cpus=2, requirements='Machine == "bound"')
    pool.wait_for(job, JobStatus.RUNNING)
    pool.advance(10)
    slots = pool.collector.query(constraint="CpuAffinity isnt undefined")
    assert sorted(slot["CpuAffinity"] for slot in slots) == ["0,1", "2,3"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("machine_count = 0\nqueue", "from 1 to 1000"),
        ("machine_count = 600\nqueue 2", "must add up to"),
        ("log = $(Node).log\nqueue", "share one log"),
        ("max_idle = 1\nqueue", "cannot have max_idle"),
        ("+ParallelShutdownPolicy = WAIT_FOR_ALL\nqueue", "in quotes"),
        ("queue\nuniverse = vanilla\nmachine_count = 1\nqueue", "a whole cluster"),
        ("queue\nhold = true\nqueue", "must be the same"),
    ],
)
def test_what_cannot_be_one_job_is_refused(pool, more, message):
    with pytest.raises(MinicondorError, match=message):
        submit_file(pool, f"universe = parallel\nexecutable = node.sh\nmachine_count = 2\n{more}")
    assert not pool.schedd.query()


@pytest.mark.simulation
def test_it_runs_beside_a_policy_that_is_not_shown_it():
    with SimulatedPool(workers=2, timeout=200, NUM_CPUS=2, NEGOTIATOR_POLICY="fifo") as pool:
        pool.script("node.sh", "sleep $1")
        pool.submit_many(40, executable="node.sh", arguments="1$(ProcId)")
        pool.advance(5)
        assert pool.wait_for(parallel(pool, 4, 1), timeout=60)["NumJobStarts"] == 1
