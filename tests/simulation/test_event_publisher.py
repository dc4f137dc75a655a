"""Events reach a sink in order and under stable ids, whatever dies."""

import json

import pytest

from minicondor.daemons.event_publisher.event_publisher import SINKS
from minicondor.daemons.simulation import SimulatedPool
from minicondor.errors import MinicondorError


class Bus:
    def __init__(self):
        self.is_down, self.messages = False, []

    def publish(self, message):
        self.keep_alive()
        self.messages.append(message)

    def keep_alive(self):
        if self.is_down:
            raise MinicondorError("it is down")

    def close(self):
        pass

    def events(self):
        assert len(set(self.messages)) == len({each.id for each in self.messages})
        return [json.loads(each.body) for each in dict.fromkeys(self.messages)]


def test_no_event_is_lost_or_overtaken(monkeypatch):
    bus = Bus()
    monkeypatch.setitem(SINKS, "fake", lambda config: bus)
    with SimulatedPool(seed=1, EVENT_SINK_URL="fake://bus") as pool:
        jobs = pool.submit_many(3, executable="/bin/sleep", arguments="20")
        pool.wait_until(lambda: bus.messages)
        pool.kill("event_publisher")
        pool.cut_at("TakeEvents")
        pool.advance(5)
        pool.kill("schedd")
        pool.advance(5)
        bus.is_down = True
        jobs += pool.submit_many(2, executable="/bin/sleep", arguments="1", max_materialize=1)
        pool.wait_for_empty_queue()
        pool.reboot("submit")
        pool.advance(60)
        assert len(bus.events()) < sum(len(pool.events(job)) for job in jobs)
        bus.is_down = False
        pool.advance(60)

        events = bus.events()
        assert [each["EventSerial"] for each in events] == list(range(1, len(events) + 1))
        for job in jobs:
            published = [e["MyType"] for e in events if (e["Cluster"], e.get("Proc")) == job]
            assert published == [each["MyType"] for each in pool.events(job)]
        assert {each["Owner"] for each in events} == {pool.user}

        count = len(bus.messages)
        pool.kill("schedd")
        pool.advance(60)
        assert len(bus.messages) == count


def test_a_missing_library_gives_the_line_that_installs_it(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(MinicondorError, match=r"install.* .pika"):
        SINKS["amqp"](None)
