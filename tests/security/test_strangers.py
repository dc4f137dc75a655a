import trio

from minicondor.daemons.rpc.handshake_limiter import (
    HANDSHAKE_TIMEOUT,
    MAX_PENDING_HANDSHAKES,
    HandshakeLimiter,
)


async def test_strangers_are_limited_in_number_and_time(autojump_clock):
    strangers, stayed = HandshakeLimiter(), []

    async def dawdle():
        with strangers.one_more():
            await trio.sleep_forever()
        stayed.append(trio.current_time())

    async with trio.open_nursery() as nursery:
        for _ in range(MAX_PENDING_HANDSHAKES + 5):
            nursery.start_soon(dawdle)
    assert stayed == [0] * 5 + [HANDSHAKE_TIMEOUT] * MAX_PENDING_HANDSHAKES
