"""minicondor reserve: reserve hosts for a window of time."""

import datetime
import re
import secrets
import time

from minicondor.classad import ClassAd
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import AdType, Collector
from minicondor.tools.admin.administer import HOST_FLAGS, chosen_hosts, send_to_hosts
from minicondor.tools.cli import Arguments, Command, Flag, UsageError
from minicondor.tools.pool.flags import DIR, chosen_pool
from minicondor.tools.views.table import Column, print_lines, table
from minicondor.wire.admin_commands import CancelReservation, Reserve
from minicondor.words import date_and_time, split_list

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DURATION = re.compile(r"(?:\d{1,9}(?:\.\d+)?[smhdw])+")
_MAX_TIME = 2**35
Reservation = tuple[ClassAd, list[str]]
"""A reservation's ad, and its hosts."""

COMMAND = Command(
    "minicondor reserve",
    usage="[HOST ...] [--from TIME] (--until TIME | --for DURATION) [FLAG ...]",
    summary="Reserve hosts for maintenance, or for some users. With no flags, list reservations.",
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
    reserve_flags = ("from", "until", "for", "users", "reason")
    for flag in reserve_flags:
        args.one_of("list", "cancel", flag)
    if id := args.value("cancel"):
        if id not in (reservations := _reservations(collector)):
            raise MinicondorError(f"there is no reservation {id}; `minicondor reserve` lists them")
        hosts = [*args.words, *args.values("name")] or reservations[id][1]
        return int(len(send_to_hosts(hosts, CancelReservation(id), collector)) < len(hosts))
    if "list" in args or not (args.words or any(flag in args for flag in (*reserve_flags, "all"))):
        _list(_reservations(collector))
        return 0
    request, hosts = _request(args), chosen_hosts(args, collector, AdType.Slot)
    if len(reserved := send_to_hosts(hosts, request, collector)) < len(hosts):
        send_to_hosts(reserved, CancelReservation(request.id), collector)
        raise MinicondorError("nothing is reserved")
    start, end = date_and_time(request.start), date_and_time(request.end)
    print(f"Reservation {request.id} lasts from {start} to {end}.")
    return 0


def _request(args: Arguments) -> Reserve:
    now = time.time()
    start = _parse_time(args.value("from") or "now", now, now)
    if not (how := args.one_of("until", "for")):
        raise UsageError("say when it ends, with --until TIME or --for DURATION")
    typed = args.value(how) or ""
    end = _parse_time(typed, now, start) if how == "until" else start + _parse_duration(typed)
    if not max(start, now) < end < _MAX_TIME:
        raise UsageError(
            f"it would last from {date_and_time(start)} to {date_and_time(end)}, which cannot be"
        )
    users = split_list(" ".join(args.values("users")))
    return Reserve(secrets.token_hex(3), int(start), int(end), users, args.value("reason") or "")


def _parse_duration(text: str) -> float:
    if not _DURATION.fullmatch(text := text + "s" * text.isdecimal()):
        raise UsageError(f"{text!r} is not a duration such as 90m or 2d12h")
    return sum(float(n) * _UNITS[unit] for n, unit in re.findall(r"([\d.]+)([a-z])", text))


def _parse_time(text: str, now: float, not_before: float) -> float:
    if text == "now" or text.startswith("+"):
        return now + (0 if text == "now" else _parse_duration(text[1:]))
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


def _reservations(collector: Collector) -> dict[str, Reservation]:
    found: dict[str, Reservation] = {}
    for slot in collector.query(AdType.Slot, "isList(Reservations)", ["Machine", "Reservations"]):
        for ad in slot["Reservations"]:
            if slot["Machine"] not in (hosts := found.setdefault(ad["Id"], (ad, []))[1]):
                hosts.append(slot["Machine"])
    return found


def _list(reservations: dict[str, Reservation]) -> None:
    columns: list[Column[Reservation]] = [
        Column("ID", -6, lambda row: row[0]["Id"]),
        Column("FROM", -16, lambda row: date_and_time(row[0]["StartTime"])),
        Column("UNTIL", -16, lambda row: date_and_time(row[0]["EndTime"])),
        Column("FOR", -11, lambda row: row[0]["Users"] or "maintenance"),
        Column("BY", -8, lambda row: row[0]["Author"]),
        Column("HOSTS", -8, lambda row: ",".join(row[1])),
        Column("REASON", 0, lambda row: row[0]["Reason"]),
    ]
    rows = sorted(reservations.values(), key=lambda row: (row[0]["StartTime"], row[0]["Id"]))
    print_lines(table(columns, rows) if rows else ["No host is reserved."])
