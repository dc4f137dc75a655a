"""Real Apptainer and Podman, on images made of the machine's busybox: `make test-containers`."""

import shutil
import subprocess

import pytest

from minicondor.eventlog.event_types import JobEventType as Event
from minicondor.model.jobs import JobStatus
from minicondor.testing import Pool

pytestmark = pytest.mark.containers
NAME = "localhost/minicondor-test"
DOCKER = {"docker_image": NAME, "docker_network_type": "none"}


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def pool():
    knobs = {"MOUNT_UNDER_SCRATCH": True, "SINGULARITY_BIND_EXPR": "TARGET.Binds"}
    with Pool(SINGULARITY="apptainer", DOCKER="podman", **knobs) as pool:
        image = pool.folder / "image"
        for name in ("bin", "etc", "tmp", "var/tmp", "proc", "sys", "dev"):
            (image / name).mkdir(parents=True)
        shutil.copy(shutil.which("busybox"), image / "bin")
        for name in set(run("busybox", "--list").split()) - {"busybox"}:
            (image / "bin" / name).symlink_to("busybox")
        for name, text in {"passwd": "", "group": "", "mark": "inside\n"}.items():
            (image / "etc" / name).write_text(text)
        run("apptainer", "build", f"{image}.sif", image)
        run("tar", "-C", image, "-cf", f"{image}.tar", ".")
        run("podman", "import", "--change", 'CMD ["/bin/cat", "/etc/mark"]', f"{image}.tar", NAME)
        said = pool.run("minicondor", "doctor").stdout
        assert "container_image works" in said and "docker_image works" in said, said
        yield pool
        assert "BUG" not in pool.logs()
    assert not run("podman", "ps", "--all", "--quiet", f"--filter=ancestor={NAME}")
    run("podman", "rmi", NAME)


@pytest.fixture(params=["apptainer", "podman"])
def runtime(request):
    return DOCKER if request.param == "podman" else {"container_image": "image.sif"}


@pytest.mark.parametrize(
    "commands",
    [
        {"container_image": "image.sif", "should_transfer_files": "YES"},
        {
            "container_image": "image.sif",
            "container_target_dir": "/srv",
            "should_transfer_files": "YES",
        },
        {"container_image": "image"},
        {"MY.SingularityImage": '"image.sif"'},
        DOCKER,
        {**DOCKER, "universe": "docker", "container_target_dir": "/srv"},
        {
            "container_image": f"docker://{NAME}",
            "docker_network_type": "none",
            "docker_pull_policy": "never",
        },
    ],
    ids=str,
)
def test_a_job_runs_inside_with_its_files_and_environment(pool, commands):
    (pool.folder / "in").write_text("typed\n")
    (pool.folder / "made").unlink(missing_ok=True)
    script = 'cat /etc/mark -; echo "$1 $ODD"; test -f "$_CONDOR_JOB_AD" && pwd >made; exit 3'
    job = pool.submit(
        executable=pool.script("job", script),
        arguments="\"'`a` $b'\"",
        environment="\"ODD='`c`, $d'\"",
        input="in",
        **commands,
    )
    assert pool.wait_for(job)["ExitCode"] == 3
    assert pool.stdout(job) == "inside\ntyped\n`a` $b `c`, $d\n"
    assert (pool.folder / "made").read_text().startswith(commands.get("container_target_dir", "/"))


def test_outputs_come_from_the_containers_own_tmp(pool, runtime):
    job = pool.submit(
        executable=pool.script("private", "echo a >/tmp/a; echo b >/dev/shm/b"),
        should_transfer_files="YES",
        transfer_output_files="/tmp/a, /dev/shm/b",
        **runtime,
    )
    pool.wait_for(job)
    assert [(pool.folder / name).read_text() for name in "ab"] == ["a\n", "b\n"]


def test_a_terminal_inside_the_container(pool, runtime, running, terminal):
    job = running(pool, "echo $$ >/tmp/pid", should_transfer_files="YES", **runtime)
    screen = terminal(pool, "mc_ssh_to_job", job)
    screen.expect("You are in job")
    screen.type("until test -s /tmp/pid; do sleep 0.1; done; test -t 0 && cat /etc/mark\n")
    screen.expect("inside")
    screen.type("cmp /proc/self/cgroup /proc/$(cat /tmp/pid)/cgroup && echo $((6 * 7))\n")
    screen.expect("42\r")
    screen.type("stty size; sh -c 'echo $((5 * 5)); exec sleep 900'\n")
    screen.expect("31 97")
    screen.expect("25\r")
    screen.type("\x03")
    screen.expect("^C")
    screen.type("test -f .job.ad && exit 5\n")
    assert screen.status() == 5


def test_an_interactive_job_in_a_container(pool, runtime):
    settings = [f"{name}={value}" for name, value in runtime.items()]
    result = pool.run("mc_submit", "-interactive", *settings, input="cat /etc/mark")
    assert result.stdout.endswith("\ninside\n")


def test_a_hog_that_joins_the_container_holds_the_job(pool, runtime, running):
    job = running(pool, request_memory=128, **runtime)
    pool.run("mc_ssh_to_job", job, "dd if=/dev/zero of=/dev/null bs=300M", check=False)
    assert pool.wait_for(job, JobStatus.HELD)["HoldReasonCode"] == 34


def test_a_soft_kill_reaches_the_job(pool, runtime):
    script = "trap 'echo goodbye; exit' TERM; echo ready; while sleep 0.1; do :; done"
    job = pool.submit(executable=pool.script("polite", script), stream_output=True, **runtime)
    pool.wait_for(job, Event.EXECUTE)
    pool.wait_until(lambda: "ready" in pool.stdout(job))
    pool.hold(job)
    pool.wait_until(lambda: "goodbye" in pool.stdout(job))


def test_an_images_own_command_runs_when_there_is_no_executable(pool):
    pool.wait_for(job := pool.submit(**DOCKER))
    assert pool.stdout(job) == "inside\n"


def test_the_entry_point_gets_the_executable_unless_that_replaces_it(pool):
    entry = 'ENTRYPOINT ["/bin/echo", "via"]'
    run("podman", "import", "--change", entry, pool.folder / "image.tar", f"{NAME}:entry")
    commands = DOCKER | {"docker_image": f"{NAME}:entry", "transfer_executable": False}
    for override, printed in (False, "via echo x\n"), (True, "x\n"):
        job = pool.submit(
            commands, executable="echo", arguments="x", docker_override_entrypoint=override
        )
        pool.wait_for(job)
        assert pool.stdout(job) == printed
    run("podman", "rmi", f"{NAME}:entry")


def test_the_administrator_may_mount_more(pool):
    commands = {"MY.Binds": f'"{pool.folder}/image/etc:/extra:ro"', "container_image": "image.sif"}
    script = pool.script("binds", "cat /extra/mark; ! touch /extra/new")
    assert pool.wait_for(job := pool.submit(commands, executable=script))["ExitCode"] == 0
    assert pool.stdout(job) == "inside\n"


def test_a_dead_starters_container_is_adopted_and_then_removed(pool, running):
    pool.wait_until(lambda: not pool.pids("starter"))
    job = running(pool, **DOCKER)
    first = pool.wait_until(lambda: run("podman", "ps", "--quiet"))
    pool.kill("starter")
    pool.wait_for(job, Event.JOB_RECONNECTED)
    assert pool.run("mc_ssh_to_job", job, "cat /etc/mark").stdout == "inside\n"
    pool.remove(job)
    pool.wait_for(job, Event.JOB_ABORTED)
    assert first not in run("podman", "ps", "--all", "--quiet")


@pytest.mark.parametrize(
    "commands, code, words",
    [
        ({"container_image": "/no/such.sif"}, 6, "/no/such.sif"),
        ({"container_image": "image.sif"}, 6, "it has no program /bin/nothing"),
        ({"docker_image": "localhost/none", "docker_pull_policy": "never"}, 35, "localhost/none"),
        ({"docker_image": "--privileged"}, 35, "not the name of an image"),
        ({"docker_image": "docker-archive:/etc/x"}, 35, "not the name of an image"),
        ({**DOCKER, "docker_network_type": "container:x"}, 6, "this host has nat, none, host"),
    ],
    ids=str,
)
def test_a_container_that_cannot_start_holds_the_job(pool, commands, code, words):
    job = pool.submit(executable="/bin/nothing", transfer_executable=False, **commands)
    pool.wait_until(lambda: pool.status(job) in (JobStatus.HELD, JobStatus.COMPLETED))
    ad = pool.ad(job)
    assert ad["HoldReasonCode"] == code
    assert words in ad["HoldReason"]


def test_a_jobs_own_255_is_just_its_exit_code(pool):
    job = pool.submit(executable=pool.script("fails", "exit 255"), container_image="image.sif")
    assert pool.wait_for(job)["ExitCode"] == 255


@pytest.mark.parametrize("whose", ["their own", "root's"])
def test_an_ordinary_user_enters_an_apptainer_job(pool, unprivileged, whose):
    own = "minicondor up --set SINGULARITY=apptainer --set DOCKER= >&2"
    result = unprivileged.run(f"""
        {own if whose == "their own" else f"export MINICONDOR_POOL={pool.directory}"}
        echo 'cat /etc/mark; id -u' |
            timeout 60 mc_submit -interactive container_image={pool.folder}/image.sif
    """)
    assert result.stdout.endswith("\ninside\n1\n"), result.stderr


def test_another_users_docker_job_runs_as_that_user(pool, unprivileged):
    result = unprivileged.run(f"""
        export MINICONDOR_POOL={pool.directory}
        echo 'id -u | tee made' |
            timeout 60 mc_submit -interactive docker_image={NAME} docker_network_type=none log=log
        mc_wait -wait 60 log >&2; cat made
    """)
    assert result.stdout.endswith("\n1\n1\n"), result.stderr


def test_a_runtime_that_fails_its_trial_is_not_advertised(tmp_path):
    (broken := tmp_path / "broken").write_text('#!/bin/sh\ntest "$1" = --version || ! echo nope\n')
    broken.chmod(0o755)
    with Pool(SINGULARITY=broken, DOCKER=broken) as pool:
        assert pool.run("minicondor", "doctor").stdout.count("nope") == 2
        assert not pool.collector.query(constraint="HasContainer || HasDocker || HasSingularity")


def test_awkward_variables_arrive_whole(pool, runtime, monkeypatch):
    odd = {"TWO": "a\nFORGED=1\n'$(id)'", "SPACED": ' "b" # c ', "BASH_FUNC_f%%": "() {\n:\n}"}
    for name, text in odd.items():
        monkeypatch.setenv(name, text)
    script = pool.script("awkward", 'echo "$TWO|$SPACED|$FORGED"')
    job = pool.submit(executable=script, getenv="TWO, SPACED, BASH_FUNC_*", **runtime)
    pool.wait_for(job)
    assert pool.stdout(job) == f"{odd['TWO']}|{odd['SPACED']}|\n"
