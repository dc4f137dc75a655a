"""minicondor reserve: book hosts for a window of time."""

import datetime
import re
import secrets
import time

from minicondor.classad import ClassAd
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import AdType, Collector
from minicondor.tools.admin.administer import HOST_FLAGS, chosen_hosts, give_to
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.pool.flags import DIR, chosen_pool
from minicondor.tools.views.table import Column, print_lines, table
from minicondor.wire.admin_commands import CancelReservation, Reserve
from minicondor.words import split_list

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DURATION = re.compile(r"(?:\d{1,9}(?:\.\d+)?[smhdw])+")
_LATEST = 2**35
Booking = tuple[ClassAd, list[str]]
"""A reservation's ad, and its hosts."""

COMMAND = Command(
    "minicondor reserve",
    usage="[HOST ...] [--from TIME] (--until TIME | --for DURATION) [FLAG ...]",
    summary="Book hosts for maintenance, or for some users. With no flags, list the reservations.",
    flags=[
        Flag("from start", "when it begins; by default, now", takes="TIME"),
        Flag("until end", "when it ends", takes="TIME"),
        Flag("for duration", "how long it lasts, such as 90m or 2d12h", takes="DURATION"),
        Flag("users user", "the users or accounting groups whose jobs may run", takes="A,B,..."),
        Flag("reason", "why; mc_q -better-analyze shows it", takes="TEXT"),
        Flag("list", "list the reservations"),
        Flag("cancel", "cancel a reservation, on every host or on those named", takes="ID"),
        *HOST_FLAGS,
        DIR,
    ],
    epilogue="A TIME is 2030-01-31T08:00, 08:00 (the next one), +2h or seconds since 1970.",
)


@COMMAND.main
def main(args: Arguments) -> int:
    collector = Collector(args.value("pool") or chosen_pool(args))
    booking_flags = ("from", "until", "for", "users", "reason")
    for flag in booking_flags:
        args.one_of("list", "cancel", flag)
    if id := args.value("cancel"):
        if id not in (bookings := _bookings(collector)):
            raise MinicondorError(f"there is no reservation {id}; `minicondor reserve` lists them")
        hosts = [*args.words, *args.values("name")] or bookings[id][1]
        return int(len(give_to(hosts, CancelReservation(id), collector)) < len(hosts))
    if "list" in args or not (args.words or any(flag in args for flag in (*booking_flags, "all"))):
        _list(_bookings(collector))
        return 0
    order, hosts = _order(args), chosen_hosts(args, collector, AdType.Slot)
    if len(booked := give_to(hosts, order, collector)) < len(hosts):
        give_to(booked, CancelReservation(order.id), collector)
        raise MinicondorError("nothing is reserved")
    print(f"Reservation {order.id} lasts from {_shown(order.start)} to {_shown(order.end)}.")
    return 0


def _order(args: Arguments) -> Reserve:
    now = time.time()
    start = _moment(args.value("from") or "now", now, now)
    if not (how := args.one_of("until", "for")):
        raise UsageError("say when it ends, with --until TIME or --for DURATION")
    typed = args.value(how) or ""
    end = _moment(typed, now, start) if how == "until" else start + _seconds(typed)
    if not max(start, now) < end < _LATEST:
        raise UsageError(f"it would last from {_shown(start)} to {_shown(end)}, which cannot be")
    users = split_list(" ".join(args.values("users")))
    return Reserve(secrets.token_hex(3), int(start), int(end), users, args.value("reason") or "")


def _seconds(text: str) -> float:
    if not _DURATION.fullmatch(text := text + "s" * text.isdecimal()):
        raise UsageError(f"{text!r} is not a duration such as 90m or 2d12h")
    return sum(float(n) * _UNITS[unit] for n, unit in re.findall(r"([\d.]+)([a-z])", text))


def _moment(text: str, now: float, not_before: float) -> float:
    if text == "now" or text.startswith("+"):
        return now + (0 if text == "now" else _seconds(text[1:]))
    if re.fullmatch(r"\d{10,11}", text):
        return int(text)
    try:
        if not re.fullmatch(r"\d\d?:\d\d(:\d\d)?", text):
            return datetime.datetime.fromisoformat(text).timestamp()
        earliest = datetime.datetime.fromtimestamp(not_before)
        clock = datetime.time(*map(int, text.split(":")))  # type: ignore[arg-type]
        moment = datetime.datetime.combine(earliest.date(), clock)
        return (moment + datetime.timedelta(days=moment <= earliest)).timestamp()
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is not a time such as 2030-01-31T08:00, 08:00 or +2h") from None


def _bookings(collector: Collector) -> dict[str, Booking]:
    found: dict[str, Booking] = {}
    for slot in collector.query(AdType.Slot, "isList(Reservations)", ["Machine", "Reservations"]):
        for ad in slot["Reservations"]:
            if slot["Machine"] not in (hosts := found.setdefault(ad["Id"], (ad, []))[1]):
                hosts.append(slot["Machine"])
    return found


def _list(bookings: dict[str, Booking]) -> None:
    columns: list[Column[Booking]] = [
        Column("ID", -6, lambda row: row[0]["Id"]),
        Column("FROM", -16, lambda row: _shown(row[0]["StartTime"])),
        Column("UNTIL", -16, lambda row: _shown(row[0]["EndTime"])),
        Column("FOR", -11, lambda row: row[0]["Users"] or "maintenance"),
        Column("BY", -8, lambda row: row[0]["Author"]),
        Column("HOSTS", -8, lambda row: ",".join(row[1])),
        Column("REASON", 0, lambda row: row[0]["Reason"]),
    ]
    rows = sorted(bookings.values(), key=lambda row: (row[0]["StartTime"], row[0]["Id"]))
    print_lines(table(columns, rows) if rows else ["No host is reserved."])


def _shown(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(max(0, min(moment, _LATEST))))
