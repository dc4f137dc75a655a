import trio

from minicondor.daemons.rpc.server import (
    HANDSHAKE_TIMEOUT,
    MAX_PENDING_HANDSHAKES,
    HandshakeLimiter,
)


async def test_handshakes_are_limited_in_number_and_time(autojump_clock):
    limiter, stayed = HandshakeLimiter(), []

    async def idle_client():
        with limiter.handshake_slot():
            await trio.sleep_forever()
        stayed.append(trio.current_time())

    async with trio.open_nursery() as nursery:
        for _ in range(MAX_PENDING_HANDSHAKES + 5):
            nursery.start_soon(idle_client)
    assert stayed == [0] * 5 + [HANDSHAKE_TIMEOUT] * MAX_PENDING_HANDSHAKES
