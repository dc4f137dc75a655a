"""The exchange, the handshake and a submission's messages, with no connection."""

import pytest

from minicondor.classad import ClassAd
from minicondor.errors import MinicondorError
from minicondor.model.cluster import Cluster
from minicondor.security.capabilities import Capability, Secret
from minicondor.security.levels import Level
from minicondor.wire.exchange import ExchangeState
from minicondor.wire.frames import WINDOW, Frame, Kind
from minicondor.wire.handshake import VERSION, Credential, Greeting, Handshake
from minicondor.wire.message import Cause, Done, ProtocolError, Refusal, Refused
from minicondor.wire.queue import ProcAds, SubmissionMessages


def test_a_sender_waits_for_credit_and_may_not_run_past_its_window():
    sender, receiver = ExchangeState(1, Done), ExchangeState(1, Done)
    while sender.can_send():
        receiver.deliver(sender.frame_for(bytes(WINDOW // 4)))
    assert len(receiver.inbox) == 4
    with pytest.raises(ProtocolError):
        receiver.deliver(Frame(Kind.DATA, 1, b"more"))
    assert [receiver.take()[1] for _ in range(4)] == [0, 1, 0, 1]
    sender.deliver(Frame(Kind.CREDIT, 1))
    assert sender.can_send()


def test_a_refusal_stops_a_sender():
    asker, answerer = ExchangeState(1, Done), ExchangeState(1, Done)
    asker.deliver(answerer.frame_for(Refusal(Cause.INVALID, "no room"), Kind.CLOSE))
    with pytest.raises(Refused, match="no room"):
        asker.check_early_reply()


def test_a_handshake_needs_the_same_secret_and_certificate_at_both_ends():
    credential = Credential.of(Capability(Level.CLAIM, "claim", Secret(b"secret")))
    greeting = Greeting(VERSION, b"server nonce", "startd")
    client = Handshake.start(greeting, b"certificate", credential, b"client nonce", "shadow")
    server = Handshake(greeting, client.proof, b"certificate", Secret(b"secret"))
    server.verify("client", client.proof.mac)
    client.verify("server", server.mac("server"))
    for other in (server._replace(secret=Secret(b"x")), server._replace(certificate_hash=b"x")):
        with pytest.raises(Refused):
            other.verify("client", client.proof.mac)


def test_split_messages_keep_the_order_of_the_jobs():
    messages = SubmissionMessages([Cluster(1, ClassAd(), [ClassAd({"N": n}) for n in range(600)])])
    sent = []
    for message in messages:
        if isinstance(message, ProcAds) and len(message.ads) > 70:
            messages.split(message)
        elif isinstance(message, ProcAds):
            sent += [ad["N"] for ad in message.ads]
    assert sent == list(range(600))
    with pytest.raises(MinicondorError, match="Data is the largest"):
        messages.split(ProcAds([ClassAd({"N": 1, "Data": "x" * 100})]))
