"""What ten times the jobs, files or history costs. Memory is the busiest daemon's peak."""

from measuring import TRIVIAL, processes, seconds, show

from minicondor.testing import Pool


def peak_mebibytes(pool, daemon):
    (process,) = processes(pool, daemon)
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def queued_jobs(pool, size):
    pool.submit_many(size, TRIVIAL, arguments="$(Process)", requirements="Memory > 1000000")
    pool.run("mc_q", "-af", "ProcId", "Args")
    pool.run("mc_rm", "-all")
    return "schedd"


def completed_jobs(pool, size):
    pool.submit_many(size, TRIVIAL)
    pool.run("mc_wait", "jobs.log")
    return "schedd"


def make_files(pool, size):
    (pool.folder / "many").mkdir()
    for number in range(size):
        (pool.folder / "many" / str(number)).write_text("x")


def input_files(pool, size):
    pool.wait_for(pool.submit(TRIVIAL, transfer_input_files="many", request_disk="1GB"))
    return "starter"


def make_history(pool, size):
    pool.submit_many(size, TRIVIAL, hold=True)
    pool.run("mc_rm", "-all")
    pool.restart()


def history(pool, size):
    assert pool.run("mc_history", "-af", "ProcId").stdout.count("\n") == size
    return "schedd"


def cost(work, prepare, size):
    with Pool(timeout=900, CLAIM_LINGER=60) as pool:
        if prepare:
            prepare(pool, size)
        busiest = []
        took = seconds(lambda: busiest.append(work(pool, size)))
        return took, peak_mebibytes(pool, *busiest)


for work, prepare, size in (
    (queued_jobs, None, 2000),
    (completed_jobs, None, 300),
    (input_files, make_files, 2000),
    (history, make_history, 2000),
):
    small, large = cost(work, prepare, size), cost(work, prepare, 10 * size)
    label = f"{work.__name__.replace('_', ' ')}, {size:,} to {10 * size:,}"
    show(f"{label}: time ({large[0]:.1f} s)", large[0] / small[0], "times")
    show(f"{label}: memory ({large[1]:.0f} MiB)", large[1] / small[1], "times")
