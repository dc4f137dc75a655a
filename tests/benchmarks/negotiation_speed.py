"""One negotiation cycle over 10,000 slots and 100,000 jobs of 100 autoclusters.

    python tests/benchmarks/negotiation_speed.py [SLOTS]

No two slots are quite alike, and the time includes reading their ads. It is CPU time.
"""

import random
import resource
import sys
import time

from minicondor.classad import ClassAd, ExprTree, World
from minicondor.config.loader import config_from_text
from minicondor.daemons.negotiator.accountant import Accountant
from minicondor.daemons.negotiator.ad_cache import AdCache
from minicondor.daemons.negotiator.cycle import Cycle
from minicondor.daemons.startd.resources import MachineResources
from minicondor.daemons.startd.slot_types import SlotPlan, configured_ad
from minicondor.model.slots import SlotAllocation
from minicondor.security.capabilities import Capability, Secret
from minicondor.security.levels import Level
from minicondor.wire.collector import Changes, Listing
from minicondor.wire.negotiation import Demand, Submitter

SLOTS = int(sys.argv[1]) if sys.argv[1:] else 10_000
JOBS, KINDS, USERS, SITES = 10 * SLOTS, 100, 20, 10
CONFIG = config_from_text('START = TARGET.Owner != "mallory"')
CAPABILITY = Capability(Level.MATCH, "1", Secret(b""))
REQUIREMENTS = (
    '{} && (TARGET.Arch == "X86_64") && (TARGET.OpSys == "LINUX") && (TARGET.Disk >= RequestDisk)'
    " && (TARGET.Memory >= RequestMemory) && (TARGET.Cpus >= RequestCpus)"
    " && ((TARGET.FileSystemDomain == MY.FileSystemDomain) || (TARGET.HasFileTransfer))"
)


def slot(number, rng, cores, *, partitionable, holder=None):
    amounts = {"Cpus": cores, "Memory": cores * 4096 + rng.randrange(1000)}
    share = SlotAllocation(amounts | {"Disk": rng.randrange(10**8, 10**9)}, {})
    ad = configured_ad(CONFIG, MachineResources(share, {}), SlotPlan(1, 0, partitionable, share))
    ad.update(share.amounts, MyType="Machine", Name=f"slot1@node{number}", State="Unclaimed")
    ad.update(Arch="X86_64", OpSys="LINUX", HasFileTransfer=True, Site=rng.randrange(SITES))
    ad.update(FileSystemDomain="lab", KFlops=rng.randrange(10**6), PartitionableSlot=partitionable)
    ad.update(Requirements=ExprTree("START"), MyAddress="<10.0.0.1:9618>")
    if holder:
        ad.update(State="Claimed", Activity="Busy", PublicClaimId=str(number), CurrentRank=0)
        ad.update(AccountingGroup=holder, RemoteOwner=holder, RemoteScheddName="other")
    return Listing(ad, CAPABILITY)


def submitters(rng):
    users = [Submitter(f"user{number}@lab") for number in range(USERS)]
    for kind in range(KINDS):
        own = rng.choice(["true", f"TARGET.Site != {kind % SITES}", f"Site == {kind % SITES}"])
        ad = ClassAd({"Owner": f"user{kind % USERS}", "FileSystemDomain": "lab"})
        ad.update(RequestCpus=rng.choice([1, 1, 1, 2]), RequestMemory=500 + 30 * kind)
        ad.update(RequestDisk=1000 * kind, Requirements=ExprTree(REQUIREMENTS.format(own)))
        ad["Rank"] = ExprTree(rng.choice(["0.0", "0.0", "Memory", "KFlops"]))
        users[kind % USERS].demands.append(Demand(kind, JOBS // KINDS, ad, waited=1000))
    return users


def measure(title, make_slot):
    rng = random.Random(0)
    slots, reports = [make_slot(n, rng) for n in range(SLOTS)], {"schedd": submitters(rng)}
    began = time.process_time()
    cache = AdCache(CONFIG)
    cache.apply(Changes(slots))
    world = World(time.time, rng.random)
    decided = Cycle(CONFIG, world, Accountant(CONFIG), cache, reports, {}).run()["schedd"]
    took = time.process_time() - began
    matches = sum(len(match.claims) for match in decided.matches)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{title:42}{matches:7,} matches {took:6.2f} s {peak:5} MiB")


if __name__ == "__main__":
    measure("free static slots", lambda n, rng: slot(n, rng, 1, partitionable=False))
    measure(
        "free partitionable slots of 8 cores", lambda n, rng: slot(n, rng, 8, partitionable=True)
    )
    measure(
        "static slots, all claimed by other users",
        lambda n, rng: slot(n, rng, 1, partitionable=False, holder=f"busy{n % 5}@lab"),
    )
