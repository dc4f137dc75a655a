"""The accounts of fair share: `Negotiator` in the bindings, and `condor_userprio`."""

from collections.abc import Callable

from minicondor.classad import ClassAd, quote
from minicondor.wire.admin_commands import AdjustAccount
from minicondor.wire.collector import AdType, QueryAds
from minicondor.wire.message import Cause, Refused

from .cedar import Fields, UntypedAd
from .command_ads import failure
from .connection import CedarConnection
from .proxy import Proxy

ADJUSTMENTS: dict[int, Callable[[str, Fields], AdjustAccount]] = {
    449: lambda user, rest: AdjustAccount(user, priority=rest.real()),
    458: lambda user, rest: AdjustAccount(user, reset_usage=True),
    482: lambda user, rest: AdjustAccount(user, delete=True),
    525: lambda user, rest: AdjustAccount(user, ceiling=rest.integer()),
    530: lambda user, rest: AdjustAccount(user, floor=rest.integer()),
}
"""By HTCondor's number for each command."""


async def list_accounts(connection: CedarConnection, collector: Proxy) -> None:
    """Groups come first. The usage of each includes that of the groups below it."""
    accounts, _ = await collector.ads(QueryAds(AdType.ACCOUNTING))
    accounts.sort(key=lambda ad: not ad.boolean("IsAccountingGroup", False))
    for ad in accounts:
        ad["ResourcesUsed"] = int(ad.real("WeightedResourcesUsed", 0))
        ad["AccumulatedUsage"] = ad.real("WeightedAccumulatedUsage", 0)
    answer = _numbered(accounts)
    answer.update(NumSubmittors=len(accounts), LastUpdate=int(collector.host.now()))
    await connection.send(UntypedAd(answer))


async def list_slots_in_use(connection: CedarConnection, collector: Proxy) -> None:
    user = quote((await connection.receive()).text())
    theirs = f"(AccountingGroup ?: RemoteUser) =?= {user}"
    slots, _ = await collector.ads(QueryAds(AdType.SLOT, theirs, ["Name", "EnteredCurrentState"]))
    uses = [
        ClassAd({"Name": slot["Name"], "StartTime": slot.integer("EnteredCurrentState", 0)})
        for slot in slots
    ]
    await connection.send(UntypedAd(_numbered(uses)))


async def adjust(connection: CedarConnection, collector: Proxy) -> None:
    message = await connection.receive()
    if not (user := message.text()):
        raise Refused(Cause.INVALID, "the order names no submitter")
    await collector.order(ADJUSTMENTS[collector.caller.command](user, message))


async def set_factor(connection: CedarConnection, collector: Proxy) -> None:
    """The one change that has an answer, though only `condor_userprio` reads it."""
    message = await connection.receive()
    try:
        await collector.order(AdjustAccount(message.text(), factor=message.real()))
    except Refused as refusal:
        await connection.send(failure(refusal))
        raise
    await connection.send(ClassAd({"ErrorCode": 0}))


async def reset_all_usage(connection: CedarConnection, collector: Proxy) -> None:
    await collector.order(AdjustAccount(None, reset_usage=True))


def _numbered(ads: list[ClassAd]) -> ClassAd:
    """One ad for many, as `Name1`, `Name2` and so on."""
    return ClassAd({f"{name}{number}": ad[name] for number, ad in enumerate(ads, 1) for name in ad})
