import fcntl
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from minicondor.eventlog import writer
from minicondor.eventlog.events import Generic, Held, Unsuspended, render
from minicondor.eventlog.reader import JobEventLog
from minicondor.eventlog.writer import append
from minicondor.model.jobs import JobId

HELD, AGAIN, OTHER = (
    render(event, JobId(1, 0), 0)
    for event in (Held("caf\udce9 ☕", 1), Unsuspended(), Generic("x"))
)


def encoded(*texts):
    return "".join(texts).encode(errors="surrogateescape")


@pytest.fixture
def log(tmp_path):
    return tmp_path / "job.log"


def test_a_new_log_is_readable_whatever_the_umask(log):
    before = os.umask(0o077)
    try:
        assert append(log, [HELD, AGAIN]) == len(encoded(HELD, AGAIN))
    finally:
        os.umask(before)
    assert (log.read_bytes(), log.stat().st_mode & 0o777) == (encoded(HELD, AGAIN), 0o644)


def test_a_crash_at_any_byte_neither_loses_nor_repeats(log):
    texts = [AGAIN, HELD, AGAIN, AGAIN]
    whole = encoded(AGAIN, *texts)
    for size in range(len(AGAIN), len(whole) + 1):
        log.write_bytes(whole[:size])
        assert append(log, texts, maybe_written_after=len(AGAIN), sync=False) == len(whole)
        assert log.read_bytes() == whole


def test_recovery_steps_over_other_writers_events(log):
    log.write_bytes(encoded(OTHER, HELD, OTHER))
    append(log, [HELD, AGAIN], maybe_written_after=0)
    assert log.read_bytes() == encoded(OTHER, HELD, OTHER, AGAIN)


def test_recovery_is_not_fooled_by_a_quoted_event(log):
    quote = render(Generic(AGAIN.partition("\n")[0]), JobId(1, 0), 0)
    log.write_text(quote)
    append(log, [AGAIN], maybe_written_after=0)
    assert log.read_text() == quote + AGAIN


def test_recovery_in_a_log_that_was_emptied(log):
    log.write_bytes(encoded(HELD))
    append(log, [HELD, AGAIN], maybe_written_after=10_000)
    assert log.read_bytes() == encoded(HELD, AGAIN)


@pytest.mark.parametrize("stray", ["stray", "stray\n"])
def test_stray_text_is_closed_off(log, stray):
    log.write_text(stray)
    append(log, [AGAIN])
    assert log.read_text() == "stray\n...\n" + AGAIN


def test_pipes_and_devices_never_block(log):
    os.mkfifo(log)
    assert append(log, [HELD] * 10_000, maybe_written_after=5) == 0
    assert append(os.devnull, [HELD]) == 0


def test_a_lock_that_is_never_released_does_not_stop_the_queue(log, monkeypatch):
    monkeypatch.setattr(writer, "_LOCK_TIMEOUT", 0.02)
    with log.open("w") as holder:
        fcntl.lockf(holder, fcntl.LOCK_EX)
        assert append(log, [AGAIN]) == len(AGAIN)


def test_threads_do_not_tear_each_other(log):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: append(log, [HELD] * 200, sync=False), range(40)))
    assert log.read_bytes() == encoded(HELD) * 8000


@pytest.mark.parametrize("kept", [3, 4, 5, 20, 50, -1])
def test_an_event_torn_in_a_shared_log_is_read_once_and_whole(tmp_path, kept):
    path = tmp_path / "log"
    first, torn, others = (
        f"000 (00{n}.000.000) 2027-01-15 08:00:04 Job submitted from host: <h:1>\n...\n"
        for n in (1, 2, 3)
    )
    path.write_text(first + torn[:kept])
    with JobEventLog(path) as reader:
        assert [event.cluster for event in reader.events(0)] == [1]
        append(path, [others])
        append(path, [torn], maybe_written_after=len(first))
        assert [event.cluster for event in reader.events(0)] == [3, 2]
