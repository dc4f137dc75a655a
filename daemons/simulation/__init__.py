"""The simulated Host: the real daemons on many machines, in one process, from one seed.

    for tests       pool (start here), plugin, client, pictures, stepping/, scenarios, planted_bugs
    the machines    simulation, loop, clock, machine, process_state, network, messages, disks
    jobs            process_families, job_scripts, stand_ins, dagman
    searching       fault_search, commands
    random runs     seed_search, scenario, faults, admin_actions, invariants,
                    parallel_invariants, timeline

Names are loaded when first used, since pytest imports this package in every project that has it.
"""

from typing import TYPE_CHECKING

from minicondor.lazy import lazy_names

if TYPE_CHECKING:
    from .fault_search import search
    from .pool import SimulatedPool
    from .stand_ins import StandIn

__all__ = ["SimulatedPool", "StandIn", "search"]

if not TYPE_CHECKING:  # or a type checker would accept any name at all
    __getattr__ = lazy_names(
        __name__,
        {
            "daemons.simulation.fault_search": "search",
            "daemons.simulation.pool": "SimulatedPool",
            "daemons.simulation.stand_ins": "StandIn",
        },
    )
