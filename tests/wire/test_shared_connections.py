"""Many sessions on one connection, over the simulation's network."""

import contextlib
import random
from types import SimpleNamespace

import pytest
import trio

from minicondor.daemons.auth.authenticator import Authenticator
from minicondor.daemons.rpc.connection_pool import ConnectionPool
from minicondor.daemons.rpc.server import IDLE_TIMEOUT, serve
from minicondor.daemons.rpc.session import Commands
from minicondor.daemons.simulation.clock import Clock
from minicondor.daemons.simulation.network import Adapter, SimulatedNetwork
from minicondor.daemons.simulation.process_state import ProcessState
from minicondor.daemons.tasks import background_tasks
from minicondor.security.capabilities import Capability, Secret
from minicondor.security.levels import Level
from minicondor.wire.address import Address
from minicondor.wire.claims import Ping, ReleaseClaim, RenewLease
from minicondor.wire.message import ConnectionLost, Done, Refused

SERVER = Address("10.0.0.1", 1)
CLAIMS = {name: Capability(Level.CLAIM, name, Secret(name.encode() * 32)) for name in "ab"}


@contextlib.asynccontextmanager
async def client_and_server(clock):
    network, heard = SimulatedNetwork(random.Random(0), clock), []

    def host(name, address):
        def bug(text, error):
            raise error

        log = SimpleNamespace(trace=None, info=len, bug=bug, message=lambda *_: None)
        network.host_names[address.host] = name
        adapter = Adapter(network, ProcessState(), name, address)
        return SimpleNamespace(name=name, network=adapter, log=log, now=float, random=random)

    async def ping(request, exchange):
        heard.append(exchange.peer.name)
        return Done()

    async def hang_up(request, exchange):
        exchange.session.close()
        return Done()

    async def take_data(request, exchange):
        while data := await exchange.receive_data():
            heard.append(len(data))
        return Done()

    server = host("starter", SERVER)
    commands = Commands().on(Ping, ping).on(ReleaseClaim, hang_up).on(RenewLease, take_data)
    authenticator = Authenticator(server, lambda _, subject: CLAIMS.get(subject))
    async with background_tasks(lambda: serve(server, authenticator, commands)) as tasks:
        yield ConnectionPool(host("shadow", Address("10.0.0.2", 0)), tasks), heard


def in_simulation(test):
    clock = Clock()

    async def run():
        async with client_and_server(clock) as (pool, heard):
            await test(pool, heard)

    return lambda: trio.run(run, clock=clock)


@in_simulation
async def test_each_session_has_its_own_identity_and_its_own_end(pool, heard):
    async with pool.dial(SERVER, CLAIMS["a"]) as a, pool.dial(SERVER, CLAIMS["b"]) as b:
        assert a.connection is b.connection
        await b.call(Ping())
        await a.call(Ping())
        with pytest.raises(ConnectionLost):
            await a.call(ReleaseClaim())
        await b.call(Ping())
    assert heard == ["b", "a", "b"]


@in_simulation
async def test_a_further_session_must_prove_its_own_secret(pool, heard):
    async with pool.dial(SERVER, CLAIMS["a"]) as a:
        with pytest.raises(Refused, match="does not know the credential's secret"):
            async with pool.dial(SERVER, CLAIMS["b"]._replace(secret=CLAIMS["a"].secret)):
                pass
        await a.call(Ping())


@in_simulation
async def test_a_connection_is_kept_for_a_while_without_sessions(pool, heard):
    connections = []
    for pause in (1, IDLE_TIMEOUT, 0):
        async with pool.dial(SERVER, CLAIMS["a"]) as session:
            connections.append(session.connection)
        await trio.sleep(pause)
    assert connections[0] is connections[1] is not connections[2]


@in_simulation
async def test_a_small_request_overtakes_another_sessions_file(pool, heard):
    async with pool.dial(SERVER, CLAIMS["a"]) as a, pool.dial(SERVER, CLAIMS["b"]) as b:
        with a.open(RenewLease()) as transfer:
            for size in (1 << 20, 5, 1 << 20, 0):
                await transfer.send(bytes(size))
            await b.call(Ping())
            await transfer.reply()
    assert heard.index("b") < 3
    assert [each for each in heard if each != "b"] == [1 << 20, 5, 1 << 20]
