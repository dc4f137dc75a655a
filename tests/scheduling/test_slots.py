"""Dividing a machine into slots."""

import pytest

from minicondor.classad import ClassAd, ExprTree
from minicondor.config import ConfigError
from minicondor.config.loader import config_from_text
from minicondor.daemons.startd import startd
from minicondor.daemons.startd.resources import detect_resources
from minicondor.daemons.startd.slot_types import configured_ad, plan_slots
from minicondor.model.slots import allocate

MACHINE = "NUM_CPUS = 8\nMEMORY = 8000\nDISK = 80000\n"


def layout(text):
    config = config_from_text(MACHINE + text)
    plans = plan_slots(config, detect_resources(config, {}).whole)
    return [(*plan.allocation.amounts.values(), *plan.allocation.items.values()) for plan in plans]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", [(8, 8000, 80000)]),
        ("NUM_SLOTS = 2", [(4, 4000, 40000)] * 2),
        ("NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1 = 1/4", [(2, 2000, 20000)]),
        ("NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1 = c = 3, ram=10%, swap=auto, 50%", [(3, 800, 40000)]),
        (
            "NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1 = cpus=6, tapes=1\nNUM_SLOTS_TYPE_2 = 1\n"
            "MACHINE_RESOURCE_Tapes = a, b, c",
            [(6, 4000, 40000, 1, ["a"]), (2, 4000, 40000, 2, ["b", "c"])],
        ),
    ],
)
def test_slot_types_divide_the_machine(text, expected):
    assert layout(text) == expected


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("NUM_SLOTS_TYPE_1 = 3\nSLOT_TYPE_1 = cpus=3", "need 9 Cpus in all, and this host has 8"),
        ("NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1 = cups=3", "this host has no cups"),
        ("NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1 = memory=2GB", "write it like"),
        ("MACHINE_RESOURCE_Tapes = a a", "names an item twice"),
    ],
)
def test_an_impossible_layout_is_refused_with_its_line(text, complaint):
    with pytest.raises(ConfigError, match=f"line .*{complaint}"):
        layout(text)


def test_a_job_is_allotted_items_that_pass_its_test_and_the_last_of_the_memory():
    config = config_from_text(MACHINE)
    gpus = [ClassAd({"Id": id, "Capability": n}) for id, n in (("old", 6), ("new", 9))]
    inventory = detect_resources(config, {"GPUs": gpus})
    slot = configured_ad(config, inventory, plan_slots(config, inventory.whole)[0])
    slot.update(inventory.describe(inventory.whole))
    job = ClassAd(
        "[RequestCpus = 1; RequestMemory = 7999; RequestDisk = 1; RequestGPUs = 1; Least = 8]"
    )
    job["RequireGPUs"] = ExprTree("Capability >= Least")
    assert allocate(job, slot) == (
        {"Cpus": 1, "Memory": 8000, "Disk": 1024, "GPUs": 1},
        {"GPUs": ["new"]},
    )
    job["RequestGPUs"] = 2
    assert allocate(job, slot) is None


def test_a_broken_job_environment_is_refused_before_any_job_meets_it():
    with pytest.raises(ConfigError, match=r"line 1.*NAME=value"):
        startd.check(config_from_text("STARTER_JOB_ENVIRONMENT = SITE"))
