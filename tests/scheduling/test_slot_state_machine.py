"""The startd's state machine under seeded sequences of events, with no daemon, clock or disk."""

import random
import subprocess
import sys

from minicondor.classad import ClassAd, World
from minicondor.daemons.startd.state import events
from minicondor.daemons.startd.state.admin_orders import AdminOrders
from minicondor.daemons.startd.state.policy import JobOnSlot
from minicondor.daemons.startd.state.records import Claim, PreemptingClaim, SlotStatus
from minicondor.daemons.startd.state.records import StateActivity as S
from minicondor.daemons.startd.state.transitions import PREEMPTING, SLOT_TABLE, apply
from minicondor.wire.admin_commands import Drain, Pace
from minicondor.wire.claims import SlotOrders, StarterStatus

ARROWS = {(source, row.target) for row in SLOT_TABLE for source in row.sources}
KNOBS = ("WANT_SUSPEND", "SUSPEND", "CONTINUE", "PREEMPT", "WANT_VACATE", "KILL", "WANT_HOLD")
DRAINS = [AdminOrders((Drain(pace=pace), None)) for pace in Pace]


def step(slot, event, now, taken):
    """Applies the event, and checks that the effects tell all that changed."""
    state, effects = slot.current, apply(slot, event, now)
    for change in effects:
        if isinstance(change, events.StateChanged):
            assert change.old is state and change in ARROWS and slot.activity_since == now
            state = change.new
            taken.add(change)
    assert slot.current is state and slot.state_since <= slot.activity_since
    return effects


def run_free_slot(rng, taken):
    slot = SlotStatus(0, 0)
    for now in range(10):
        host = events.HostChanged(*(rng.random() < 0.5 for _ in range(3)))
        step(slot, host, now, taken)
        if host.is_draining:
            assert slot.current is S.DRAINED or (host.has_claims and slot.current is S.DRAINING)
        else:
            assert slot.current is (S.OWNER if host.is_owner else S.UNCLAIMED)


def evaluate_until_stable(claim, event, now, taken):
    for _ in range(5):
        before = claim.orders
        effects = step(claim, event, now, taken)
        is_sent = any(isinstance(effect, events.SendOrders) for effect in effects)
        assert is_sent == (claim.orders != before)
        if before.vacate:
            assert claim.orders.vacate and claim.orders.reason == before.reason
        if not any(isinstance(effect, events.StateChanged) for effect in effects):
            return
    raise AssertionError(f"the policy never settles, and is now in {claim.current}")


def run_claim(rng, taken):
    claim, now, job = Claim(0, 0, record=None), 0, None
    step(claim, events.Trigger.CLAIM, now, taken)
    for _ in range(rng.randrange(1, 15)):
        now += rng.choice([0, 1, 20])
        if rng.random() < 0.3:
            job = ClassAd() if job is None else None
        began = now if claim.report.job is None else claim.report.began
        status = StarterStatus(job, rng.random() < 0.2, began, claim.orders or SlotOrders())
        step(claim, events.StarterReported(status), now, taken)
        preempting = PreemptingClaim("ann", "preempted") if rng.random() < 0.1 else None
        step(claim, events.PreemptionChanged(preempting), now, taken)
        slot = ClassAd({"MaxJobRetirementTime": 30, "MachineMaxVacateTime": 9})
        slot.update({knob: rng.random() < 0.3 for knob in KNOBS})
        if slot["CONTINUE"]:
            slot["SUSPEND"] = False  # or the job would stop and continue in turn
        running = None if job is None else JobOnSlot(slot, job, World(float, float))
        orders = rng.choice(DRAINS) if rng.random() < 0.2 else AdminOrders()
        evaluate_until_stable(claim, events.EvaluatePolicy(running, orders, False), now, taken)

        assert claim.orders.vacate == (claim.current in PREEMPTING)
        assert claim.orders.kill == (claim.current is S.KILLING)
        assert claim.orders.retire or not (preempting or claim.current is S.RETIRING)
        if claim.current not in PREEMPTING:
            assert (claim.current is S.CLAIMED) == (job is None)
        if running and orders.drain and orders.drain[0].pace is Pace.FAST:
            assert claim.current is S.KILLING
    step(claim, events.Trigger.CLAIM_ENDED, now, taken)
    assert claim.current is S.UNCLAIMED


def test_events_take_every_step_in_the_table_and_no_other():
    taken = set()
    for seed in range(400):
        run_free_slot(random.Random(seed), taken)
        run_claim(random.Random(seed), taken)
    assert taken == ARROWS


def test_the_state_machine_loads_no_trio():
    module = "minicondor.daemons.startd.state.transitions"
    code = f"import sys, {module}; sys.exit('trio' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
