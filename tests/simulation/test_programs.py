"""A simulated job does what a real shell would, or is held."""

import subprocess

from minicondor.model.jobs import JobStatus


def test_scripts_have_the_results_that_a_real_shell_gives(simulated_pool, tmp_path_factory):
    pool = simulated_pool
    for script in [
        "echo hi > out.txt",
        "echo one >out.txt; echo two >> out.txt # echo three",
        "echo old > out.txt; >out.txt echo -n new; echo oops >&2",
        "false; echo 'a;  > $1' \"$1  b\" x$1-${2} $Missing ''",
        "sleep 0 & wait; false; exit",
        "exit 259",
    ]:
        program, real = pool.script("job.sh", script), tmp_path_factory.mktemp("real")
        (pool.folder / "out.txt").unlink(missing_ok=True)
        shell = subprocess.run([program, "a  b", "c"], cwd=real, capture_output=True, text=True)
        job = pool.submit(executable=program, arguments="\"'a  b' c\"", should_transfer_files="YES")
        assert pool.wait_for(job)["ExitCode"] == shell.returncode
        assert (pool.stdout(job), pool.stderr(job)) == (shell.stdout, shell.stderr)
        for file in real.iterdir():
            assert (pool.folder / file.name).read_text() == file.read_text()


def test_what_is_not_understood_is_held(simulated_pool):
    pool = simulated_pool
    for script in [
        *("echo a | wc", "echo $(date)", "echo `date`", "true && echo a", "echo *", "echo a &"),
        *("echo $?", "echo a 2>err", "echo a >", "echo <in", "trap 'echo a' TERM", "echo 'a"),
    ]:
        job = pool.submit(executable=pool.script("job.sh", script))
        assert "Cannot simulate" in pool.wait_for(job, JobStatus.HELD)["HoldReason"], script
