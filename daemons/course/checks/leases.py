"""Lease times, under a fault at the worst moment."""

from minicondor.model.jobs import JobId

from ...simulation.pool import SimulatedPool
from ..attempt import Attempt, expect


def _running(attempt: Attempt, file: str) -> tuple[SimulatedPool, JobId, str]:
    """Gives the job's host too."""
    pool = attempt.start_pool(workers=2)
    program = pool.stand_in("program", seconds=100_000)
    job = pool.submit(attempt.file(file), executable=program)
    pool.advance(5)
    busy = [name for name, host in pool.hosts().items() if host["jobs"]]
    expect(len(busy) == 1, f"{file} should queue one job that starts at once.\n{pool.report()}")
    return pool, job, busy[0]


def _survives(attempt: Attempt, file: str, outage: int) -> None:
    pool, job, host = _running(attempt, file)
    lease = pool.ad(job).real("JobLeaseDuration", 2400)
    if lease < 10 * outage:
        pool.run_until_message("RenewLease", sender=host)
    cut = pool.elapsed
    left = pool.state("starter")["leases"][0]["ends"] - cut
    pool.partition(host, seconds=outage)
    pool.advance(outage + 60)
    expect(
        pool.starts(job) == 1 and pool.hosts()[host]["jobs"],
        f"The network was cut for {outage} s at {cut:.0f} s, just as the starter renewed the "
        f"lease. Of its {lease:g} s, {left:.0f} s were left, and the job lost its work.",
    )


def _restarts(attempt: Attempt, file: str, within: int) -> None:
    pool, job, host = _running(attempt, file)
    lease = pool.ad(job).real("JobLeaseDuration", 2400)
    if lease < 3 * within:
        pool.run_until_message("RenewLease", receiver="schedd")
        pool.step()
    lost = pool.elapsed
    pool.power_off(host)
    pool.advance(within)
    expect(
        pool.starts(job) == 2,
        f"{host} lost its power at {lost:.0f} s, just after the lease of {lease:g} s was renewed. "
        f"{within} s later, the job has not started on the other host.",
    )


def nightly_survives(attempt: Attempt) -> None:
    """nightly.sub keeps running through any network outage of 120 s."""
    _survives(attempt, "nightly.sub", 120)


def nightly_restarts(attempt: Attempt) -> None:
    """nightly.sub runs again within 240 s of any loss of its host."""
    _restarts(attempt, "nightly.sub", 240)


def alert_survives(attempt: Attempt) -> None:
    """alert.sub keeps running through any network outage of 20 s."""
    _survives(attempt, "alert.sub", 20)


def alert_restarts(attempt: Attempt) -> None:
    """alert.sub runs again within 50 s of any loss of its host."""
    _restarts(attempt, "alert.sub", 50)


CHECKS = nightly_survives, nightly_restarts, alert_survives, alert_restarts
