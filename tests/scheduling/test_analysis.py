"""The analysis as a library: ads in, findings out."""

import pytest

from minicondor.analysis.analyze import analyze
from minicondor.analysis.clauses import evaluate_clauses
from minicondor.analysis.pool_ads import PoolAds
from minicondor.analysis.results import Obstacle
from minicondor.analysis.unmatchable import why_unmatchable
from minicondor.classad import ClassAd, ExprTree, World

WORLD = World(lambda: 0.0, lambda: 0.0)
NEGOTIATOR = ClassAd({"MyType": "Negotiator"})


def slot(name, **attributes):
    ad = ClassAd("""[MyType = "Machine"; State = "Unclaimed"; Start = true; Requirements = START;
        MachineResources = "Cpus Memory"; Cpus = 4; Memory = 4096; Site = "north";
        ConsumptionCpus = RequestCpus; ConsumptionMemory = RequestMemory;
        HasFileTransferPluginMethods = "file,https"]""")
    ad.update(attributes, Name=name)
    return ad


def job(requirements="true", **attributes):
    ad = ClassAd(
        '[JobUniverse = 5; JobStatus = 1; User = "a@b"; RequestCpus = 1; RequestMemory = 1]'
    )
    ad.update(
        attributes, Requirements=ExprTree(f"{requirements} && TARGET.Memory >= RequestMemory")
    )
    return ad


POOL = PoolAds([NEGOTIATOR, slot("a", Year=2019), slot("b", Year=2024, Site="south", Memory=1024)])


@pytest.mark.parametrize(
    ("ad", "text"),
    [
        (job(RequestMemory=9000), "request_memory is 9000 MB, and the largest slot has 4096 MB"),
        (job(RequestCpus=5), "request_cpus is 5, and the largest slot has 4"),
        (job("Year > 2030"), "the nearest Year on offer is 2024"),
        (job('Site == "soth"'), 'on offer is Site = "south", "north"'),
        (job("TARGET.GPUs >= 1"), "none has a GPU"),
        (job("Yeer > 1"), "none has the attribute Yeer (did you mean Year?)"),
        (job("Year > 2020", RequestMemory=2000), "the nearest Memory on offer is 1024"),
        (job(WantTransferPluginMethods="htps"), "did you mean https?"),
        (job(WantTransferPluginMethods="s3"), "'boto3>=1.36'` and then `minicondor restart`"),
        (job(WantTransferPluginMethods="gdrive"), "run `apt install rclone`"),
    ],
)
def test_a_hopeless_job_is_told_the_nearest_on_offer(ad, text):
    (reason,) = why_unmatchable(ad, POOL, WORLD)
    assert text in reason.text
    assert analyze(ad, POOL, WORLD).reasons == [reason]


def test_each_clause_is_counted_by_itself_and_with_those_before_it():
    analysis = analyze(job("Year > 2020", RequestMemory=2000), POOL, WORLD)
    counts = [(each.text, each.matched, each.matched_so_far) for each in analysis.clauses]
    assert counts == [("Year > 2020", 1, 1), ("TARGET.Memory >= 2000", 1, 0)]


def test_a_full_slot_is_judged_as_if_it_were_empty():
    part = slot("slot1_1@x", DynamicSlot=True, PublicClaimId="1", AccountingGroup="a@b")
    pool = PoolAds([NEGOTIATOR, slot("slot1@x", Cpus=0, Memory=0), part])
    assert why_unmatchable(job(RequestMemory=4096), pool, WORLD) == []
    assert analyze(job(), pool, WORLD).slots == {Obstacle.BUSY: 1}


@pytest.mark.parametrize(
    ("ads", "obstacle", "text"),
    [
        ([NEGOTIATOR], Obstacle.NO_SLOTS, "no slots"),
        ([slot("a")], Obstacle.NO_NEGOTIATOR, "no negotiator"),
        ([NEGOTIATOR, slot("a")], Obstacle.NONE, "should start"),
        ([NEGOTIATOR, slot("a", OutOfOrderReason="disk")], Obstacle.OUT_OF_ORDER, "order: disk"),
        (
            [NEGOTIATOR, slot("a", Start=ExprTree("Cpus > 1 && RequestCpus > 2"))],
            Obstacle.START,
            "needs RequestCpus > 2 (RequestCpus is 1)",
        ),
    ],
)
def test_a_job_that_could_run_is_told_what_is_in_its_way(ads, obstacle, text):
    first = analyze(job(), PoolAds(ads), WORLD).reasons[0]
    assert first.obstacle is obstacle and text in first.text
    assert why_unmatchable(job(), PoolAds(ads), WORLD) == []


@pytest.mark.parametrize("disk", [0, 4])
@pytest.mark.parametrize("name", ["Disk", "TotalDisk", "TotalSlotDisk"])
def test_a_host_that_is_out_of_order_is_judged_as_if_it_had_a_disk(name, disk):
    wanting = job(f"TARGET.{name} >= 1000")
    assert why_unmatchable(wanting, PoolAds([slot("a", **{name: disk})]), WORLD)
    broken = PoolAds([slot("a", **{name: disk}, OutOfOrderReason="full")])
    assert why_unmatchable(wanting, broken, WORLD) == []
    assert why_unmatchable(job(RequestCpus=5), broken, WORLD)


def test_verdicts_cover_both_sides_of_one_pair():
    found = evaluate_clauses(job("Nothing"), slot("a", Start=ExprTree("Cpus > 1")), WORLD)
    assert [(each.is_jobs, each.value, each.reads) for each in found] == [
        (True, "undefined", {"Nothing": "undefined"}),
        (True, "true", {"RequestMemory": "1", "TARGET.Memory": "4096"}),
        (False, "true", {"Cpus": "4"}),
    ]
