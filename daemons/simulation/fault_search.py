"""A systematic search: every single fault at every message of a scenario, and then pairs."""

import os
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from minicondor.errors import MinicondorError

from .messages import WireMessage
from .pool import SimulatedPool
from .stepping import actions
from .stepping.driver import Driver

PoolFunction = Callable[[SimulatedPool], object]
SETTLING_TIME = 5.0
"""Seconds that a run goes on after its scenario and its last repair, before it is checked."""
TIMEOUT = 7200.0


class FaultKind(StrEnum):
    """In the order in which they are tried."""

    KILL_AFTER = "kill the receiver just after"
    FREEZE_SENDER = "freeze the sender of"
    LOSE = "lose"
    KILL_RECEIVER = "kill the receiver of"
    POWER_OFF_RECEIVER = "power off the receiver's host at"
    PARTITION = "cut the sender's host off at"
    FREEZE_RECEIVER = "freeze the receiver of"
    KILL_SENDER = "kill the sender of"
    POWER_OFF_SENDER = "power off the sender's host at"


class Point(NamedTuple):
    """One message of a run, named so that it can be found again in a run with other faults."""

    type: str
    sender: str
    """A host and a kind of daemon, such as `submit/shadow`."""
    receiver: str
    occurrence: int = 1

    def __str__(self) -> str:
        nth = f" number {self.occurrence}" if self.occurrence > 1 else ""
        return f"{self.type}{nth} from {self.sender} to {self.receiver}"


class Fault(NamedTuple):
    kind: FaultKind
    at: Point

    def __str__(self) -> str:
        return f"{self.kind} {self.at}"


class Failure(NamedTuple):
    faults: list[Fault]
    error: str
    replay: Path

    def __str__(self) -> str:
        faults = "".join(f"  {fault}\n" for fault in self.faults) or "  none\n"
        return f"{self.error}\nThe faults:\n{faults}To see it: minicondor debug {self.replay}"


@dataclass
class SearchReport:
    singles: int = 0
    """How many single faults the scenario has."""
    runs: Counter[int] = field(default_factory=Counter)
    """By their number of faults."""
    failure: Failure | None = None

    def __str__(self) -> str:
        tried = f"{self.runs[1]} of {self.singles} single faults and {self.runs[2]} pairs"
        if self.failure:
            return f"failed after {tried}: {self.failure}"
        return f"tried {tried}: nothing failed"


class _Trial(NamedTuple):
    faults: list[Fault]
    """Those whose message came."""
    further: list[Fault]
    """What could be added after them, the most promising first."""
    error: str | None


class _Injector:
    """Is asked between every two steps, and says when a fault is due."""

    def __init__(
        self, driver: Driver, faults: Sequence[Fault], outage: float, routine: bool
    ) -> None:
        self.injected: list[Fault] = []
        self.points: list[tuple[Point, bool]] = []
        """Since the last fault, each with whether its message is about a job."""
        self.repaired_at = 0.0
        self._driver = driver
        self._faults = faults
        self._outage = outage
        self._routine = routine
        self._seen: set[int] = set()
        self._counts = Counter[Point]()
        self._armed: list[tuple[Fault, WireMessage]] = []

    def __call__(self) -> actions.Action | None:
        if (message := self._driver.next_message) and message.id not in self._seen:
            self._note(message)
        for fault, message in self._armed:
            has_arrived = message.id not in self._driver.sim.network.in_flight
            if has_arrived or fault.kind is not FaultKind.KILL_AFTER:
                self._armed.remove((fault, message))
                self.injected.append(fault)
                self.points.clear()
                return self._action(fault.kind, message)
        return None

    def _note(self, message: WireMessage) -> None:
        self._seen.add(message.id)
        sender, receiver = _without_id(message.sender), _without_id(message.receiver)
        if "/tool" in sender + receiver or (message.is_routine and not self._routine):
            return
        self._counts[first := Point(message.type, sender, receiver)] += 1
        point = first._replace(occurrence=self._counts[first])
        self.points.append((point, message.job is not None))
        self._armed += ((fault, message) for fault in self._faults if fault.at == point)

    def _action(self, kind: FaultKind, message: WireMessage) -> actions.Action | None:
        hits_sender = "sender" in kind
        host, _, daemon = (message.sender if hits_sender else message.receiver).partition("/")
        driver, outage = self._driver, self._outage
        if kind is FaultKind.LOSE:
            return actions.Lose(message.id) if message.id in driver.sim.network.in_flight else None
        if daemon not in driver.sim.machine(host).processes:
            return None
        if kind.startswith("kill"):
            # Nothing restarts a master.
            return actions.PowerOff(host, 0) if daemon == "master" else actions.Kill(daemon, host)
        self.repaired_at = driver.clock.now + outage
        if kind.startswith("freeze"):
            return actions.Freeze(daemon, host, outage)
        if kind is FaultKind.PARTITION:
            return actions.Partition(host, seconds=outage)
        return actions.PowerOff(host, outage)


class FaultSearch:
    """`scenario(pool)` queues jobs and waits for them. `check(pool)` asserts what must hold then.

    A run fails if either raises an AssertionError or a MinicondorError, or an invariant breaks.
    A freeze, a partition or a power cut lasts for `outage` seconds. With `routine`, faults also
    come at handshakes and heartbeats. Other keywords are SimulatedPool's.
    """

    def __init__(
        self,
        scenario: PoolFunction,
        check: PoolFunction | None = None,
        *,
        kinds: Collection[FaultKind] = tuple(FaultKind),
        outage: float = 45,
        routine: bool = False,
        replay: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        self._scenario = scenario
        self._check = check
        self._kinds = [kind for kind in FaultKind if kind in kinds]
        self._outage = outage
        self._routine = routine
        self._replay = replay
        self._settings = {"timeout": TIMEOUT, **settings}

    def run(
        self, *, singles: int | None = None, pairs: int = 100, seconds: float | None = None
    ) -> SearchReport:
        """Stop at the first failure, or once it has taken `seconds` of CPU time."""
        report, began = SearchReport(), time.process_time()
        for trial, count in self._trials(report, singles, pairs):
            report.runs[count] += 1
            if trial.error:
                report.failure = self.shrink(trial.faults)
                break
            if seconds is not None and time.process_time() - began > seconds:
                break
        return report

    def shrink(self, faults: Sequence[Fault]) -> Failure | None:
        """Leave out every fault that the failure does not need, and save it. None if it passes."""
        if not (trial := self._try(faults)).error:
            return None
        for fault in trial.faults:
            if (fewer := self._try([each for each in trial.faults if each != fault])).error:
                return self.shrink(fewer.faults)
        if not (replay := self._replay):
            file, replay = tempfile.mkstemp(".json", "minicondor-failure-")
            os.close(file)
        self._try(trial.faults, save_as=replay)
        return Failure(trial.faults, trial.error, Path(replay))

    def _trials(
        self, report: SearchReport, max_singles: int | None, pairs: int
    ) -> Iterator[tuple[_Trial, int]]:
        clean = self._try([])
        report.singles = len(clean.further)
        yield clean, 0
        singles = []
        for fault in clean.further[:max_singles]:
            singles.append(trial := self._try([fault]))
            yield trial, 1
        # A second fault most often matters while the pool recovers from the first.
        rng = random.Random(self._settings.get("seed", 0))
        for _ in range(pairs):
            if not (singles := [trial for trial in singles if trial.further]):
                return
            first = rng.choice(singles)
            second = first.further.pop(int(len(first.further) * rng.random() ** 2))
            yield self._try([*first.faults, second]), 2

    def _try(self, faults: Sequence[Fault], save_as: str | os.PathLike[str] = "") -> _Trial:
        with SimulatedPool(**self._settings) as pool:
            driver, error = pool._driver, None
            driver.interrupt = injector = _Injector(driver, faults, self._outage, self._routine)
            try:
                self._scenario(pool)
                pool.advance(SETTLING_TIME)
                driver.interrupt = None
                pool.advance(max(0, injector.repaired_at + SETTLING_TIME - pool.elapsed))
                pool.check()
                if self._check:
                    self._check(pool)
            except (AssertionError, MinicondorError) as raised:
                error = str(raised) or f"the check failed with {type(raised).__name__}"
            if save_as:
                pool.save(save_as, note=error or "")
        return _Trial(injector.injected, self._faults_at(injector.points), error)

    def _faults_at(self, points: list[tuple[Point, bool]]) -> list[Fault]:
        ranked = [
            ((not is_about_a_job, point.occurrence > 1, rank), Fault(kind, point))
            for rank, kind in enumerate(self._kinds)
            for point, is_about_a_job in points
            if not (kind is FaultKind.POWER_OFF_SENDER and _is_within_one_host(point))
        ]
        return [fault for _, fault in sorted(ranked, key=lambda each: each[0])]


def search(
    scenario: PoolFunction,
    check: PoolFunction | None = None,
    *,
    singles: int | None = None,
    pairs: int = 100,
    seconds: float | None = None,
    **options: Any,
) -> SearchReport:
    """Try every single fault, and then that many pairs. The options are FaultSearch's."""
    return FaultSearch(scenario, check, **options).run(
        singles=singles, pairs=pairs, seconds=seconds
    )


def _without_id(process: str) -> str:
    host, _, name = process.partition("/")
    return f"{host}/{name.partition('.')[0]}"


def _is_within_one_host(point: Point) -> bool:
    return point.sender.partition("/")[0] == point.receiver.partition("/")[0]
