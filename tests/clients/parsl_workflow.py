"""A program of its own, because Parsl's workers could not import the module of a test."""

import os
import shlex

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.providers import CondorProvider


@parsl.python_app
def square(n):
    return n * n


@parsl.python_app
def total(*terms):
    import os

    return sum(terms), os.environ.get("BATCH_SYSTEM")


if __name__ == "__main__":
    provider = CondorProvider(worker_init=f"export PATH={shlex.quote(os.environ['PATH'])}")
    # Without an address, Parsl asks the internet for one.
    executor = HighThroughputExecutor(
        address="127.0.0.1", max_workers_per_node=2, provider=provider
    )
    with parsl.load(parsl.Config(executors=[executor], usage_tracking=0)):
        print(*total(*map(square, range(10))).result())
        print(*(status.state.name for status in provider.status(list(provider.resources))))
