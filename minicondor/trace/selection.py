"""Selecting the steps that a reader wants out of one host's trace."""

import math
from collections.abc import Iterable

from minicondor.model.jobs import JobId
from minicondor.trace.line_format import Lines
from minicondor.trace.redaction import redact_body, redact_text
from minicondor.trace.ring_buffer import RingBuffer
from minicondor.wire.trace import Events, Latest, OfJob, OfStays, Stay, Step, TracePart, What

Found = dict[int, Step]
"""Steps, by where their lines begin."""

RUN_BEGINS = "Idle → Running"
MAX_STEPS = 2000
MAX_BODY_BYTES = 3 << 20
MAX_RUNS = 50
MAX_LATEST = 200
MAX_READ_BYTES = 2 << 20
SEARCH_MARGIN = 2 << 20
"""Bytes before a job's first step and after its last in which related steps are looked for."""
IGNORED_SKEW = 2.0
"""Seconds by which two hosts' clocks may seem to differ merely because asking takes time."""


def select_steps(
    ring: RingBuffer, wanted: OfJob | OfStays | Events | Latest, now: float
) -> TracePart:
    match wanted:
        case OfJob(job):
            reading = ring.read({})
            part = _of_job(Lines(reading.lines), job, now)
            part.marks = reading.marks
            return part
        case OfStays():
            return _of_stays(Lines(ring.read({}).lines), wanted, now)
        case Events(marks, jobs) if marks is not None:
            reading = ring.read(marks, MAX_READ_BYTES)
            lines, chosen = Lines(reading.lines), set(jobs or ())
            steps = [
                _redacted(step, lines.body(start))
                for start, step in lines.holding(f'"{What.EVENT}"').items()
                if step.what is What.EVENT and (jobs is None or step.job in chosen or step.jobs > 1)
            ]
            return TracePart(now, steps, [], reading.marks, reading.more, reading.gap)
        case Latest(marks) if marks is not None:
            recent = {n: max(marks.get(n, 0), end - (256 << 10)) for n, end in ring.end().items()}
            reading = ring.read(recent)
            steps = Lines(reading.lines).all()[-MAX_LATEST:]
            return TracePart(now, [_redacted(step, "") for step in steps], [], reading.marks)
    return TracePart(now, marks=ring.end())


def _of_job(lines: Lines, job: JobId, now: float) -> TracePart:
    found = {
        start: step
        for start, step in lines.holding(f",[{job.cluster},{job.proc}],").items()
        if step.job == job
    }
    for start, step in lines.holding(f",[{job.cluster},0],").items():
        if step.job == (job.cluster, 0) and job.proc < step.jobs:
            found[start] = step
    if not found:
        return TracePart(now)
    own = sorted(found.values(), key=lambda step: step.time)
    over = own[-1].name.endswith(("Completed", "Removed", "Aborted"))
    lines.narrow(min(found) - SEARCH_MARGIN, max(found) + SEARCH_MARGIN if over else None)
    found |= _submission(lines, job.cluster, own[0])
    found |= _user_requests(lines, job, own)
    beginnings = [step for step in own if step.name == RUN_BEGINS][-MAX_RUNS:]
    stays = []
    for beginning in beginnings:
        stay, steps = _stay(lines, beginning)
        stays.append(stay)
        found |= steps
    cycles = [step.time for step in found.values() if step.name == "Negotiate"]
    found |= _changes_before(lines, cycles) | _daemons(lines, own[0].time, own[-1].time, not over)
    part = _part(lines, found, now)
    part.stays = stays
    return part


def _of_stays(lines: Lines, wanted: OfStays, now: float) -> TracePart:
    skew = now - wanted.now if abs(now - wanted.now) > IGNORED_SKEW else 0
    found = _changes_before(lines, [time + skew for time in wanted.cycles[:MAX_RUNS]])
    for claim, _, since, until in wanted.stays[:MAX_RUNS]:
        steps = _between(_threads(lines, [claim]), since + skew, (until or math.inf) + skew)
        times = [step.time for step in steps.values()] or [since + skew]
        is_over = until or any(step.name.endswith("Unclaimed/Idle") for step in steps.values())
        found |= steps | _daemons(lines, since + skew, max(times), not is_over)
    part = _part(lines, found, wanted.now)
    for step in part.steps:
        step.time -= skew
    return part


def _submission(lines: Lines, cluster: int, first: Step) -> Found:
    """The tool's requests, and the ad with which the schedd then told the pool."""
    naming = [
        step
        for start, step in lines.holding(f'\t{{"cluster":{cluster}').items()
        if lines.body(start).startswith((f'{{"cluster":{cluster},', f'{{"cluster":{cluster}}}'))
    ]
    found = _threads(lines, [step.thread for step in naming])
    ads = [s for s in _named(lines, "Advertise") if s.sender == "schedd" and s.time >= first.time]
    return found | _threads(lines, [ad.thread for ad in ads[:1] if found])


def _user_requests(lines: Lines, job: JobId, own: list[Step]) -> Found:
    """Requests that name the job, or during which it changed."""
    found: Found = {}
    names = f"[{job.cluster},{job.proc}]", f'"clusters":[{job.cluster}]'
    changes = [step.time for step in own if step.what is What.STATE and step.name != RUN_BEGINS]
    for name in ("ActOnJobs", "EditJobs"):
        steps = _between(lines.holding(f'"{name}"'), own[0].time, math.inf)
        ends = {step.thread: step.time for step in steps.values()}
        threads = {
            step.thread
            for start, step in steps.items()
            if step.name == name
            and (
                any(each in lines.body(start) for each in names)
                or any(step.time <= time <= ends[step.thread] for time in changes)
            )
        }
        found |= {start: step for start, step in steps.items() if step.thread in threads}
    return found


def _stay(lines: Lines, beginning: Step) -> tuple[Stay, Found]:
    """One run on a claim. The first run includes the claiming, and the last the release."""
    mentions = lines.holding(f'"{beginning.thread}"')
    on_claim = {start: step for start, step in mentions.items() if step.thread == beginning.thread}
    runs = sorted(step.time for step in on_claim.values() if step.name == RUN_BEGINS)
    until = next((time for time in runs if time > beginning.time), None)
    since, found = beginning.time, {}
    grants = [step.thread for step in mentions.values() if step.name == "ClaimGranted"]
    if since == runs[0] and grants:
        found = _threads(lines, grants)
        since = min(step.time for step in found.values())
        host = beginning.text.rpartition("@")[2]
        matches = _last_before(lines, "Matches", since, f'@{host}"')
        cycle = _last_before(lines, "Negotiate", matches[0].time) if matches else []
        found |= _threads(lines, [step.thread for step in matches + cycle])
    found |= {
        start: step
        for start, step in _between(on_claim, since, until or math.inf).items()
        if step.job in (None, beginning.job)
    }
    return Stay(beginning.thread, beginning.text, since, until), found


def _changes_before(lines: Lines, cycles: list[float]) -> Found:
    """What the collector last told the negotiator before each cycle."""
    news = [pair for pair in lines.holding('"Changes"').items() if pair[1].name == "Changes"]
    return dict(
        pair for time in cycles for pair in [pair for pair in news if pair[1].time <= time][-1:]
    )


def _daemons(lines: Lines, since: float, until: float, goes_on: bool) -> Found:
    """The starts and exits of the daemons that serve every job."""
    found: Found = {}
    for what in (What.SPAWN, What.EXIT, What.DEATH):
        steps = _between(lines.holding(f',"{what}","'), since, math.inf if goes_on else until)
        found |= {at: step for at, step in steps.items() if step.what is what and not step.thread}
    return found


def _threads(lines: Lines, threads: Iterable[str]) -> Found:
    return {
        start: step
        for thread in filter(None, threads)
        for start, step in lines.holding(f'"{thread}"').items()
        if step.thread == thread
    }


def _named(lines: Lines, name: str) -> list[Step]:
    return [step for step in lines.holding(f'"{name}"').values() if step.name == name]


def _last_before(lines: Lines, name: str, time: float, naming: str = "") -> list[Step]:
    for start, step in reversed(lines.holding(f'"{name}"').items()):
        # A body that was too long to keep may have named anything.
        if step.name == name and step.time <= time and naming in (lines.body(start) or naming):
            return [step]
    return []


def _between(found: Found, since: float, until: float) -> Found:
    return {start: step for start, step in found.items() if since <= step.time < until}


def _part(lines: Lines, found: Found, now: float) -> TracePart:
    """Past the limits, the middle steps and the later bodies are left out."""
    starts = sorted(found, key=lambda start: (found[start].time, start))
    if gap := len(starts) > MAX_STEPS:
        starts[MAX_STEPS // 2 : -MAX_STEPS // 2] = []
    steps, room = [], MAX_BODY_BYTES
    for start in starts:
        step, body = found[start], lines.body(start)
        room -= len(body)
        steps.append(_redacted(step, body if room > 0 or step.what is What.EVENT else ""))
    return TracePart(now, steps, gap=gap)


def _redacted(step: Step, body: str) -> Step:
    step.text, step.body = step.text and redact_text(step.text), body and redact_body(body)
    return step
