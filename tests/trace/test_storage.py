import pytest

from minicondor.trace.line_format import Lines, line_of
from minicondor.trace.redaction import body_to_keep, redact
from minicondor.trace.ring_buffer import RingBuffer
from minicondor.trace.selection import select_steps
from minicondor.wire.trace import OfStays, Stay, Step, What


def line(number, thread="claim"):
    return line_of(Step(1e9 + number, What.STATE, "startd", "", f"step {number}", None, thread))


def numbers(reading):
    return [int(step.time - 1e9) for step in Lines(reading.lines).all()]


def test_writers_share_a_bounded_ring_and_a_follower_misses_nothing(tmp_path):
    writers = [RingBuffer(tmp_path, 4000) for _ in range(3)]
    marks, seen = {}, []
    for number in range(500):
        if number % 50 == 0:
            writers[0] = RingBuffer(tmp_path, 4000)
        writers[number % 3].append(line(number))
        if number % 7 == 2:
            reading = writers[1].read(marks)
            marks, seen = reading.marks, seen + numbers(reading)
            assert not reading.gap
    assert sorted(seen) == list(range(500))
    assert 2000 < sum(path.stat().st_size for path in tmp_path.iterdir()) < 4600


def test_a_follower_that_has_fallen_behind_is_told(tmp_path):
    ring = RingBuffer(tmp_path, 2000)
    ring.append(line(0))
    marks = ring.end()
    for number in range(1, 100):
        ring.append(line(number))
    assert ring.read(marks).gap


def test_a_broken_line_costs_only_itself_and_a_body_cannot_forge_one():
    forging = line_of(Step(1e9 + 3, What.MESSAGE, "a", "b", "c"), b"{\n" + line(4) + b"}")
    steps = Lines(line(1) + b'[10,"sta\t\n' + line(2) + forging).all()
    assert [step.time - 1e9 for step in steps] == [1, 2, 3]


def test_a_host_with_a_wrong_clock_answers_in_the_schedds_time(tmp_path):
    ring = RingBuffer(tmp_path, 4000)
    for number in (3600, 3610, 3620):
        ring.append(line(number))
    wanted = OfStays(1e9 + 100, [Stay("claim", "slot1@far", 1e9 + 5, 1e9 + 15)])
    assert [step.time - 1e9 for step in select_steps(ring, wanted, 1e9 + 3700).steps] == [10]


@pytest.mark.parametrize("name", ["StreamOutput", "FileAnswer", "Advertise", "SomethingNew"])
def test_a_body_is_dropped_unless_it_is_known_to_be_harmless(name):
    assert body_to_keep(name, name.encode() + b' {"data":"private"}') == b""


@pytest.mark.parametrize(
    "ad",
    [
        {"Environment": "HOME=/x ANYTHING=hunter2"},
        {"MyApiToken": "hunter2"},
        {"DbPassword": {"expr": 'strcat("hunter2")'}},
        {"TransferInput": "a,https://me:hunter2@host/b"},
        {"TransferInput": "https://host/b?X-Amz-Signature=hunter2,c"},
        {"Arguments": "--password hunter2 -n 3"},
        {"Arguments": "--api-key=hunter2"},
        {"Arguments": "eyJhbGc.eyJzdWI.hunter2"},
    ],
)
def test_users_secrets_are_hidden(ad):
    shown = redact({"ad": {**ad, "Cmd": "/bin/true"}})["ad"]
    assert "hunter2" not in str(shown)
    assert shown["Cmd"] == "/bin/true"
