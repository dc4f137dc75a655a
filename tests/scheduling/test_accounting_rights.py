"""A user may charge only their own name, in a group that lists them."""

import pytest

from minicondor.wire.message import Refused

GROUPS = {"GROUP_NAMES": "physics physics.theory", "GROUP_MEMBERS_physics.theory": "ann b*"}
FORBIDDEN = [
    ({"accounting_group": "physics"}, "not a member of the accounting group physics.*MEMBERS"),
    ({"accounting_group": "Physics.theory"}, "is spelled physics.theory"),
    ({"accounting_group": "made-up"}, "not a member"),
    ({"accounting_group_user": "bob"}, "ann may not charge a job to bob"),
    ({"accounting_group": "physics.theory", "accounting_group_user": "bob"}, "may not charge"),
    ({"MY.AccountingGroup": '"physics.ann"'}, "not a member"),
    ({"MY.AccountingGroup": '"bob"'}, "may not charge"),
    ({"MY.AcctGroup": '"physics"'}, "not a member"),
    ({"MY.AccountingGroup": "Alias", "MY.Alias": '"ann"'}, "plain string"),
]


def charged(pool, user, **commands):
    return pool.ad(pool.sleeper(user, 1, hold=True, **commands)).text("AccountingGroup")


def test_a_submission_may_charge_only_its_own_name_and_groups(lab):
    pool = lab(**GROUPS, ACCOUNTING_SUPER_USERS="portal")
    for commands, told in FORBIDDEN:
        with pytest.raises(Refused, match=told):
            pool.sleeper("ann", 1, **commands)
    assert pool.schedd.query() == []
    assert charged(pool, "ann", accounting_group_user="ann") == "ann"
    assert charged(pool, "ann", nice_user=True) == "nice-user.ann"
    assert charged(pool, "bob", accounting_group="physics.theory") == "physics.theory.bob"
    for user in ("root", "portal"):
        assert charged(pool, user, accounting_group="any", accounting_group_user="x") == "any.x"


def test_an_edit_is_held_to_the_same_rule(lab):
    pool = lab(**GROUPS)
    job = pool.sleeper("ann", 1, hold=True)
    pool.user = "ann"
    for name, value in [("accountinggroup", '"bob"'), ("AcctGroup", '"physics"')]:
        with pytest.raises(Refused, match="nothing was changed"):
            pool.schedd.edit(str(job), name, value)
    assert "AccountingGroup" not in pool.ad(job)
    pool.schedd.edit(str(job), "AccountingGroup", '"physics.theory.ann"')
    pool.user = "root"
    pool.schedd.edit(str(job), "AccountingGroup", '"bob"')
    assert pool.ad(job)["AccountingGroup"] == "bob"


def test_a_transform_may_assign_an_account_but_not_pass_on_a_forbidden_one(lab):
    rule = 'DEFAULT AcctGroup "lab"\nEVALSET AccountingGroup strcat(AcctGroup, ".", Owner)'
    pool = lab(JOB_TRANSFORM_NAMES="assign", JOB_TRANSFORM_assign=rule)
    assert charged(pool, "ann") == charged(pool, "ann", accounting_group="lab") == "lab.ann"
    with pytest.raises(Refused, match="not a member"):
        charged(pool, "ann", accounting_group="physics")
