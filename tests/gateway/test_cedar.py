import contextlib
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minicondor.classad import ClassAd
from minicondor.daemons.gateway import cedar, transaction
from minicondor.daemons.gateway.cedar import Fields, MessageReader, pack
from minicondor.model.jobs import JobId
from minicondor.wire.message import ProtocolError, Refused

seeded = settings(derandomize=True, deadline=None, max_examples=60)
integers = st.integers(-(2**63), 2**63 - 1)
texts = st.text(st.sampled_from("ab \\\"=\n'é") | st.characters(min_codepoint=32, codec="utf-8"))
names = st.sampled_from(["Cmd", "Owner", "A_1", "x"])
values = integers | st.booleans() | texts.filter(lambda text: '"\n' not in text)
fields = integers | texts | st.dictionaries(names, values).map(ClassAd)
READERS = {int: Fields.integer, str: Fields.text, ClassAd: Fields.ad}


def messages_in(data, step, limit=cedar.MAX_MESSAGE):
    reader = MessageReader()
    reader.limit = limit
    for start in range(0, len(data), step):
        reader.feed(data[start : start + step])
        yield from iter(reader.next_message, None)


@seeded
@given(st.lists(st.lists(fields, max_size=4), max_size=3), st.integers(1, 40))
def test_messages_survive_however_the_stream_is_cut(sent, step):
    received = messages_in(b"".join(map(pack, sent)), step)
    for expected, message in zip(sent, received, strict=True):
        assert [READERS[type(field)](message) for field in expected] == expected
        assert len(message) == 0


@seeded
@given(st.lists(fields, min_size=1, max_size=3), st.data())
def test_a_damaged_message_is_read_or_refused_but_raises_nothing_else(sent, data):
    damaged = bytearray(pack(sent))
    start = data.draw(st.integers(0, len(damaged) - 1))
    damaged[start : start + data.draw(st.integers(0, 9))] = data.draw(st.binary(max_size=9))
    with contextlib.suppress(ProtocolError):
        for message in messages_in(damaged, 7):
            read = [READERS[type(field)](message) for field in sent]
            assert len(list(messages_in(pack(read), 1000))) == 1


def test_the_bytes_are_those_that_htcondor_sends():
    data = struct.pack(">qq", 60010, 1) + b'Cmd = "a\\b"\0\0\0'
    assert pack([60010, ClassAd({"Cmd": "a\\b"})]) == b"\1\0\0\0" + bytes([len(data)]) + data


def test_a_long_message_goes_in_packets_that_a_client_accepts():
    data = pack(["x" * 100_000], ends_message=False) + pack([7])
    assert data[:5] == struct.pack(">BI", 0, cedar.PACKET)
    (message,) = messages_in(data, 5000)
    assert (message.text(), message.integer()) == ("x" * 100_000, 7)


@pytest.mark.parametrize(
    "data",
    [struct.pack(">BI", 1, 2**32 - 1), (struct.pack(">BI", 0, 600) + bytes(600)) * 2],
    ids=["announced", "piecemeal"],
)
def test_a_message_over_the_limit_is_refused_before_its_end(data):
    with pytest.raises(ProtocolError, match="over the limit of 1 KiB"):
        list(messages_in(data, 100, limit=1024))


@pytest.mark.parametrize("count", [-1, cedar.MAX_ATTRIBUTES + 1])
def test_an_ad_has_a_limited_number_of_attributes(count):
    with pytest.raises(ProtocolError, match="attributes"):
        Fields(struct.pack(">q", count)).ad()


def test_a_transaction_is_limited_in_jobs_and_in_size(monkeypatch):
    monkeypatch.setattr(transaction, "MAX_CHARACTERS", 1 << 20)
    pending = transaction.Transaction(max_jobs=1)
    pending.add_cluster(1)
    job = JobId(1, pending.add_job(1))
    with pytest.raises(Refused, match="MAX_JOBS_PER_SUBMISSION is 1"):
        pending.add_job(1)
    with pytest.raises(Refused, match="may hold 1 MiB"):
        pending.set(job, "Long", "x" * (1 << 20))
