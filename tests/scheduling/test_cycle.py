"""A negotiation cycle by itself, against the plain way of matching that its short cuts replace."""

import random

import pytest

from minicondor.classad import ClassAd, ExprTree, World
from minicondor.config.loader import config_from_text
from minicondor.daemons.negotiator.accountant import Accountant, SubmitterAccount
from minicondor.daemons.negotiator.ad_cache import AdCache
from minicondor.daemons.negotiator.cycle import Cycle
from minicondor.daemons.startd.resources import detect_resources
from minicondor.daemons.startd.slot_types import configured_ad, plan_slots
from minicondor.model.slots import allocate, items_of
from minicondor.security.capabilities import Capability, Secret
from minicondor.security.levels import Level
from minicondor.wire.collector import Changes, Listing
from minicondor.wire.negotiation import ClaimInUse, Demand, Submitter

WORLD = World(lambda: 0.0, lambda: 0.5)
STARTS = ["true", "true", "TARGET.Colour =!= 1", "Memory > 2 * RequestMemory", "Likes"]
CLAUSES = [
    *("true", "Site == Colour", "TARGET.Memory >= RequestMemory", "Cpus > 2", "Roomy"),
    *("TARGET.Tapes >= RequestTapes", "TARGET.Cpus >= RequestCpus", "Missing"),
]


def slot_ad(name, knobs="NUM_CPUS = 8"):
    config = config_from_text(f"DISK = 99999\nMEMORY = 9999\n{knobs}")
    inventory = detect_resources(config, {})
    plan = plan_slots(config, inventory.whole)[0]
    ad = configured_ad(config, inventory, plan)
    ad.update(inventory.describe(plan.allocation), MyType="Machine", Name=name, State="Unclaimed")
    ad.update(Requirements=ExprTree("START"), PartitionableSlot=plan.partitionable)
    return ad


def job_ad(**attributes):
    basics = {"Requirements": True, "RequestCpus": 1, "RequestMemory": 1, "RequestDisk": 1}
    return ClassAd(basics | attributes)


def negotiate(slots, submitters, knobs="", accounts=()):
    config = config_from_text(knobs)
    cache = AdCache(config)
    cache.apply(Changes([Listing(ad, Capability(Level.MATCH, "", Secret(b""))) for ad in slots]))
    cycle = Cycle(config, WORLD, Accountant(config, accounts), cache, {"s": submitters}, {})
    return [(group, claim) for match in cycle.run()["s"].matches for group, claim in match.claims]


def shares(knobs, wanted, accounts=()):
    users = [
        Submitter(name, [Demand(n, count, job_ad())])
        for n, (name, count) in enumerate(wanted.items())
    ]
    groups = [
        group for group, _ in negotiate([slot_ad("a", "NUM_CPUS = 12")], users, knobs, accounts)
    ]
    return [groups.count(number) for number in range(len(wanted))]


@pytest.mark.parametrize("seed", range(25))
def test_the_short_cuts_match_as_plain_evaluation_would(seed):
    rng = random.Random(seed)
    slots = []
    for number in range(8):
        knobs = f"NUM_CPUS = {rng.randint(1, 6)}\nMEMORY = {rng.randint(500, 3000)}\n"
        knobs += f"START = {rng.choice(STARTS)}\nNUM_SLOTS = {rng.choice([0, 0, 1])}\n"
        knobs += f"MACHINE_RESOURCE_Tapes = {rng.choice(['', '2', 'a b c'])}"
        slots.append(ad := slot_ad(f"slot{number}", knobs))
        ad.update(Site=rng.randint(0, 2), Order=-number, Roomy=ExprTree("Memory > 900"))
        ad["Likes"] = ExprTree("TARGET.Colour == Site")
    demands = []
    for number in range(8):
        job = job_ad(RequestCpus=rng.randint(1, 2), Colour=rng.randint(0, 2))
        job["RequestMemory"] = rng.choice([100, 500, 1000, ExprTree("TARGET.Memory / 2")])
        job["Requirements"] = ExprTree(" && ".join(rng.sample(CLAUSES, 2)))
        job.update(Rank=ExprTree(rng.choice(["0", "Site"])), RequestTapes=rng.choice([0, 0, 2]))
        demands.append(Demand(number, rng.randint(1, 5), job))
    knobs = "NEGOTIATOR_PRE_JOB_RANK = 0\nNEGOTIATOR_POST_JOB_RANK = Order"
    found = negotiate([ad.copy() for ad in slots], [Submitter("u", demands)], knobs)

    expected = []
    for demand in demands:
        job, count = demand.ad, demand.count
        for slot in sorted(slots, key=lambda slot: -job.real("Rank", 0, target=slot)):
            while (
                count
                and slot["Cpus"]
                and slot.symmetricMatch(job)
                and (share := allocate(job, slot))
            ):
                expected.append((demand.group, slot["Name"], share))
                count -= 1
                slot.update({name: slot[name] - amount for name, amount in share.amounts.items()})
                if taken := share.items.get("Tapes"):
                    slot["AvailableTapes"] = [
                        i for i in items_of(slot, "Tapes") if i["Id"] not in taken
                    ]
                slot["Cpus"] *= slot["PartitionableSlot"]
    assert sorted(repr((g, claim.slot, claim.share)) for g, claim in found) == sorted(
        map(repr, expected)
    )


def test_the_pools_rank_comes_before_the_jobs_and_its_other_rank_after():
    slots = [slot_ad(name) for name in "abcd"]
    for ad, ranks in zip(slots, ["011", "100", "110", "111"], strict=True):
        ad.update(zip("XYZ", map(int, ranks), strict=True))
    user = Submitter("u", [Demand(1, 4, job_ad(RequestCpus=8, Rank=ExprTree("Y")))])
    found = negotiate(slots, [user], "NEGOTIATOR_PRE_JOB_RANK = X\nNEGOTIATOR_POST_JOB_RANK = Z")
    assert [claim.slot for _, claim in found] == list("dcba")


def test_a_claim_in_flight_is_deducted_from_a_slot_whose_ad_does_not_show_it():
    slot = slot_ad("a")
    asked = ClaimInUse("", 6, "", "a", allocate(job_ad(RequestCpus=6), slot))
    assert len(negotiate([slot], [Submitter("u", [Demand(1, 8, job_ad())], [asked])])) == 2


def test_shares_go_by_effective_priority_and_what_one_leaves_goes_to_the_others():
    assert shares("", {"a": 99, "b": 99}, [SubmitterAccount("a", 0, factor=3000)]) == [3, 9]
    assert shares("", {"a": 99, "b": 99}, [SubmitterAccount("a", 0, real_priority=1)]) == [4, 8]
    assert shares("", {"a": 99, "b": 2, "c": 99}) == [5, 2, 5]
    assert shares("ACCOUNTANT_LOCAL_DOMAIN = here", {"a@here": 9, "b@there": 9}) == [9, 3]


def test_a_subgroups_surplus_goes_to_its_sibling_and_no_further_than_its_parent_allows():
    knobs = """
        GROUP_NAMES = lab lab.x lab.y other
        GROUP_QUOTA_lab = 8
        GROUP_QUOTA_DYNAMIC_lab.x = 0.25
        GROUP_QUOTA_DYNAMIC_lab.y = 0.75
        GROUP_ACCEPT_SURPLUS_lab.x = true
        GROUP_QUOTA_other = 1
    """
    assert shares(knobs, {"lab.x.a": 99, "lab.y.b": 99, "other.c": 99, "d": 99}) == [2, 6, 1, 3]
    assert shares(knobs, {"lab.x.a": 99, "lab.y.b": 1}) == [7, 1]


def test_limits_have_weights_defaults_and_sets():
    knobs = "A_LIMIT = 5\nCONCURRENCY_LIMIT_DEFAULT_big = 3\nCONCURRENCY_LIMIT_DEFAULT = 1"
    for limits, expected in (("a:2", 2), ("big.x", 3), ("other", 1), ("a, big.y:1.5", 2), ("", 8)):
        user = Submitter("u", [Demand(1, 8, job_ad(ConcurrencyLimits=limits))])
        assert len(negotiate([slot_ad("a")], [user], knobs)) == expected
