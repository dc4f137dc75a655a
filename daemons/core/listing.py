"""Answering a query for ads: the constraint, and sending in parts."""

from collections.abc import Iterable
from typing import Any

import trio

from minicondor.classad import ClassAd, ClassAdException, ExprTree
from minicondor.wire.message import Cause, Refused
from minicondor.wire.queue import Ads

from .session import Exchange

ADS_PER_MESSAGE = 100


def parse_constraint(text: str | None) -> ExprTree | None:
    try:
        return None if text is None else ExprTree(text)
    except ClassAdException as error:
        raise Refused(Cause.INVALID, f"the constraint is not an expression: {error}") from None


async def send_ads(
    exchange: Exchange[Any], ads: Iterable[ClassAd | None], limit: int | None = None
) -> None:
    """Send the ads. A None stands for one that was passed over, and keeps a long scan polite."""
    part: list[ClassAd] = []
    wanted = -1 if limit is None else limit
    for looked_at, ad in enumerate(ads, 1):
        if wanted == 0:
            break
        if ad is not None:
            part.append(ad)
            wanted -= 1
        if looked_at % ADS_PER_MESSAGE == 0:
            if part:
                await exchange.send(Ads(part))
            part = []
            await trio.lowlevel.checkpoint()
    if part:
        await exchange.send(Ads(part))
