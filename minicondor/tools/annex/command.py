"""mc_annex: start, list and end EC2 machines that run your jobs."""

import math
import re
from functools import partial
from pathlib import Path

from minicondor.config import PoolFolder, load_config
from minicondor.config.loader import config_from_text
from minicondor.config.settings import format_settings
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import Collector
from minicondor.security.identities import ANNEX_NAME
from minicondor.tools.annex import inventory
from minicondor.tools.annex.ec2 import TAG_PREFIX, Ec2, MachineSpec, this_user
from minicondor.tools.annex.launch import Order, await_joining, launch
from minicondor.tools.annex.user_data import MAX_USER_DATA
from minicondor.tools.cli import Arguments, Command, Flag, UsageError, Use, warn
from minicondor.tools.lifecycle.startup import check_config
from minicondor.tools.pool.flags import chosen_settings
from minicondor.tools.pool.invite import public_collector
from minicondor.tools.sources import SCHEDD_FLAGS, chosen_schedd
from minicondor.wire.address import Address

DEFAULT_TYPE = "m5.large"
DEFAULT_DURATION = 50 * 60
DEFAULT_IDLE = 15 * 60
DEFAULT_JOIN_TIMEOUT = 15 * 60
MAX_HOURS = 31 * 24
"""The longest that a pilot's token lasts."""
MIN_SPOT_PRICE = 0.001

_START_FLAGS = [
    Flag("count", "start machines until the annex has this many", "N"),
    Flag("ami aws-on-demand-ami-id", "their image: Linux with cloud-init", "ID"),
    Flag("instance-type aws-on-demand-instance-type", f"their type ({DEFAULT_TYPE})", "TYPE"),
    Flag("aws-on-demand", "rent on demand; this is the default"),
    Flag("spot-price", "rent spot machines, for at most this much an hour each", "DOLLARS"),
    Flag("duration", "they end after this long, busy or not (50 minutes)", "HOURS"),
    Flag("idle", "one with no job ends after this long (15 minutes)", "HOURS"),
    Flag("tag", "tag them and their disks; may be repeated", "NAME VALUE"),
    Flag("install", "install minicondor from this wheel, if the image has none", "URL"),
    Flag("setup-script", "first run this script on each, as root", "FILE"),
    Flag("disk", "the size of the root disk, if not the image's", "GIB"),
    Flag("key-name aws-on-demand-key-name", "a key pair, for ssh", "NAME"),
    Flag("security-groups aws-on-demand-security-group-ids", "if not the default", "ID,..."),
    Flag("subnet", "if not one of the default VPC", "ID"),
    Flag("collector", "where they reach the collector", "HOST[:PORT]"),
    Flag("set", "set a knob on each", "KNOB=VALUE"),
    Flag("join-timeout", f"end those not joined by then ({DEFAULT_JOIN_TIMEOUT})", "SECONDS"),
    Flag("no-wait", "return without waiting for them to join"),
    Flag("y|es", "do not ask before renting"),
]
_FLAGS_OF = {
    "count": [flag.name for flag in _START_FLAGS],
    "status": ["classad"],
    "end": ["started-by"],
}

COMMAND = Command(
    "mc_annex",
    usage="-annex-name NAME -count N -ami ID [FLAG ...] | -status | -annex-name NAME -end",
    summary="Rent EC2 machines that join this pool, and run your jobs that set +MayUseAWS = true.",
    flags=[
        Flag("annex-name", "letters, digits, hyphens and underscores", "NAME"),
        Flag("aws-region", "start there; or list and end there alone, not everywhere", "REGION"),
        *_START_FLAGS,
        Flag("status", "list the machines of this annex, or of all"),
        Flag("classad", "list them as ads"),
        Flag("end", "evict the annex's jobs, terminate its machines and revoke its token"),
        Flag("started-by", "end the machines of this user, as -status names them", "USER@HOST"),
        *SCHEDD_FLAGS,
    ],
    unsupported="aws-access-key-file aws-default-user-data aws-default-user-data-file aws-ec2-url "
    "aws-secret-key-file aws-spot-fleet aws-spot-fleet-config-file aws-user-data "
    "aws-user-data-file check-setup config-dir no-owner owner setup slots",
    epilogue="AWS credentials and the default region are found as the `aws` command finds them.",
)


@COMMAND.main
def main(args: Arguments) -> None:
    action, annex = _action(args), args.value("annex-name")
    if annex is not None and not re.fullmatch(ANNEX_NAME, annex):
        rule = "a letter or digit, and then up to 63 letters, digits, hyphens and underscores"
        raise UsageError(f"{annex!r} cannot name an annex; use {rule}")
    if not annex and action != "status":
        raise UsageError(f"-{action} needs -annex-name NAME")
    # Made only when needed, so that a broken pool cannot stop a listing or an ending.
    collector, schedd = partial(Collector, args.value("pool")), partial(chosen_schedd, args)
    if annex and action == "count":
        _start(args, annex, collector())
        return
    ec2 = Ec2(args.value("aws-region"))
    regions = [ec2] if "aws-region" in args else ec2.all_regions()
    if annex and action == "end":
        user = args.value("started-by") or this_user()
        inventory.end(regions, annex, user, collector, schedd)
    else:
        inventory.show(regions, annex, collector, as_ads="classad" in args)


def _action(args: Arguments) -> str:
    if args.words == ["status"]:
        args.uses.append(Use("status", []))
    else:
        args.expect_no_words()
    if not (action := args.one_of(*_FLAGS_OF)):
        hint = "; a machine's deadline cannot be moved" if "duration" in args else ""
        raise UsageError(f"say what to do: -count N, -status or -end{hint}")
    for other, flags in _FLAGS_OF.items():
        for flag in flags if other != action else ():
            if flag != "yes":
                args.one_of(action, flag)
    return action


def _start(args: Arguments, annex: str, collector: Collector) -> None:
    args.one_of("no-wait", "join-timeout")
    timeout = args.integer("join-timeout", minimum=1) or DEFAULT_JOIN_TIMEOUT
    order = Order(
        annex,
        count=args.integer("count", minimum=1) or 1,
        spec=_spec(args),
        duration=_seconds(args, "duration", DEFAULT_DURATION),
        idle=_seconds(args, "idle", DEFAULT_IDLE),
        settings=_settings(args),
        setup=_setup_script(args),
        wheel=_wheel(args),
        collector=_collector_address(args, collector),
    )
    ec2 = Ec2(args.value("aws-region"))
    machines = launch(order, ec2, collector, chosen_schedd(args), ask="yes" not in args)
    if "no-wait" not in args:
        await_joining(machines, ec2, collector, timeout)


def _spec(args: Arguments) -> MachineSpec:
    if not (image := args.value("ami")):
        raise UsageError("name the machines' image, with -ami ID")
    tags = {use.values[0]: use.values[1] for use in args.uses if use.name == "tag"}
    for name in tags:
        if not name or name.lower().startswith(("aws:", TAG_PREFIX)):
            raise UsageError(f"a tag cannot be named {name!r}; aws: and {TAG_PREFIX} are reserved")
    price = None
    if args.one_of("aws-on-demand", "spot-price") == "spot-price":
        if not MIN_SPOT_PRICE < (dollars := _number(args, "spot-price")) < math.inf:
            raise UsageError(f"-spot-price needs dollars, more than {MIN_SPOT_PRICE}, such as 0.05")
        price = str(dollars)
    return MachineSpec(
        image,
        type=args.value("instance-type") or DEFAULT_TYPE,
        spot_price=price,
        disk=args.integer("disk", minimum=1),
        key_name=args.value("key-name"),
        subnet=args.value("subnet"),
        security_groups=" ".join(args.values("security-groups")).replace(",", " ").split(),
        tags=tags,
    )


def _number(args: Arguments, flag: str) -> float:
    try:
        return float(args.value(flag) or "")
    except ValueError:
        raise UsageError(f"-{flag} needs a number such as 0.5, not {args.value(flag)!r}") from None


def _seconds(args: Arguments, flag: str, default: int) -> int:
    if flag not in args:
        return default
    if not 0 < (hours := _number(args, flag)) <= MAX_HOURS:
        raise UsageError(f"-{flag} needs hours, more than 0 and at most {MAX_HOURS}")
    return max(1, round(hours * 3600))


def _settings(args: Arguments) -> dict[str, str]:
    """A mistake is found here, and not on machines that have been paid for."""
    settings = chosen_settings(args)
    if not (text := format_settings(settings)).replace("\n", "").replace("\t", "").isprintable():
        raise UsageError("-set needs printable text, in UTF-8")
    for warning in check_config(config_from_text(text)):
        warn(warning)
    return settings


def _setup_script(args: Arguments) -> bytes | None:
    if (name := args.value("setup-script")) is None:
        return None
    with Path(name).open("rb") as file:
        # A longer one is refused later, since even this much is too long once it is encoded.
        script = file.read(MAX_USER_DATA)
    if not script.startswith(b"#!") or script.partition(b"\n")[0].endswith(b"\r"):
        problem = "must start with a line such as #!/bin/sh, and have Unix line ends and no BOM"
        raise MinicondorError(f"{name}:1: the script {problem}")
    return script


def _wheel(args: Arguments) -> str | None:
    """Never a bare name, which pip would look up in a registry that minicondor is not in."""
    if (url := args.value("install")) is None:
        return None
    is_safe = url.startswith(("https://", "file:///")) or re.match(r"http://.*#sha256=\w{64}$", url)
    if not (is_safe and re.fullmatch(r"[!-~]+", url)):
        raise UsageError("-install needs a wheel's https:// URL, or an http:// one with #sha256=")
    return url


def _collector_address(args: Arguments, collector: Collector) -> str:
    pool = PoolFolder.locate()
    address = collector.peer.address or public_collector(pool, load_config(pool))
    if chosen := args.value("collector"):
        return Address.parse(chosen, address.port).place
    if address.is_loopback:
        raise MinicondorError(
            f"no rented machine could reach the collector at {address}; run `minicondor up --set "
            "NETWORK_INTERFACE=ITS_IP_ADDRESS`, or name a port that leads to it with -collector"
        )
    return address.place
