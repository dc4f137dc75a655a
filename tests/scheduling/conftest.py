import pytest

from minicondor.analysis.results import Obstacle
from minicondor.daemons.service import supervision
from minicondor.daemons.startd import health_check
from minicondor.wire.admin_commands import Administer
from minicondor.wire.analysis import AnalyzeJobs

QUIET = {
    "NOT_RESPONDING_TIMEOUT": 30_000,
    "JOB_DEFAULT_LEASE_DURATION": 30_000,
    "ALIVE_INTERVAL": 30_000,
    "UPDATE_INTERVAL": 10_000,
    "CLASSAD_LIFETIME": 30_000,
    "STARTER_UPDATE_INTERVAL": 30_000,
    "PERIODIC_EXPR_INTERVAL": 3600,
    "NEGOTIATOR_INTERVAL": 600,
}
"""With few keep-alives, days of virtual time cost little."""


@pytest.fixture
def lab(monkeypatch, tmp_path):
    """Makes a simulated pool, with a few more verbs."""
    from minicondor.daemons.simulation import SimulatedPool

    monkeypatch.setattr(supervision, "CHECK_INTERVAL", 30_000)
    monkeypatch.setattr(health_check, "MAX_INTERVAL", 30_000)

    class Lab(SimulatedPool):
        def sleepers(self, user, count, seconds, **commands):
            self.user = user
            commands = {"executable": "/bin/sleep", "arguments": seconds} | commands
            jobs = self.submit_many(count, commands, transfer_executable=False)
            self.user = "root"
            return jobs

        def sleeper(self, user, seconds, **commands):
            return self.sleepers(user, 1, seconds, **commands)[0]

        def running(self, by="Owner"):
            counts = {}
            for ad in self.schedd.query("JobStatus == 2", [by]):
                counts[ad[by]] = counts.get(ad[by], 0) + 1
            return counts

        def order(self, order, host=None):
            return self.collector.peer.call(Administer(host, order))

        def slots(self, *names):
            return [tuple(ad.get(name) for name in names) for ad in self.collector.query("Machine")]

        def account(self, user):
            return self.collector.query("Accounting", f'splitUserName(Name)[0] == "{user}"')[0]

        def analysis(self, job):
            self.advance(1)
            return self.collector.peer.call(AnalyzeJobs([self.ad(job)])).analyses[0]

        def why(self, job):
            first = self.analysis(job).reasons[0]
            return Obstacle(first.obstacle), first.text

        def codes(self, job):
            return [int(event.type) for event in self.events(job) if event.type not in (6, 40)]

    pools = []

    def make(**settings):
        pools.append(Lab(tmp_path / str(len(pools)), **(QUIET | settings)))
        return pools[-1]

    yield make
    for pool in pools:
        with pool:
            pool.check()
