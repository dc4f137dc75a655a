"""Answering with a list that may be long: the constraint, and sending in parts."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import trio

from minicondor.classad import ClassAd, ClassAdException, ExprTree
from minicondor.wire.exchange import MessageTooLarge
from minicondor.wire.message import Cause, Message, Refused
from minicondor.wire.queue import Ads

from .session import Exchange

T = TypeVar("T")

ADS_PER_CHECKPOINT = 100


def parse_constraint(text: str | None) -> ExprTree | None:
    try:
        return None if text is None else ExprTree(text)
    except ClassAdException as error:
        raise Refused(Cause.INVALID, f"the constraint is not an expression: {error}") from None


async def send_ads(
    exchange: Exchange[Any], ads: Iterable[ClassAd | None], limit: int | None = None
) -> None:
    """Send the ads. A None is a skipped ad; it lets other tasks run during a long scan."""
    part: list[ClassAd] = []
    wanted = -1 if limit is None else limit
    for looked_at, ad in enumerate(ads, 1):
        if wanted == 0:
            break
        if ad is not None:
            part.append(ad)
            wanted -= 1
        if looked_at % ADS_PER_CHECKPOINT == 0:
            if part:
                await send_in_parts(exchange, Ads, part)
            part = []
            await trio.lowlevel.checkpoint()
    if part:
        await send_in_parts(exchange, Ads, part)


async def send_in_parts(
    exchange: Exchange[Any],
    message: Callable[[list[T]], Message],
    items: list[T],
    *,
    or_skip: bool = False,
) -> None:
    """In one message, or in as many as it takes. `or_skip` leaves out an item that fits in none."""
    try:
        await exchange.send(message(items))
    except MessageTooLarge:
        if half := len(items) // 2:
            for part in (items[:half], items[half:]):
                await send_in_parts(exchange, message, part, or_skip=or_skip)
        elif not or_skip:
            raise
