"""The addresses that HTCondor's clients are given for our daemons. Each is the gateway's."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl, quote

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address

LOOPBACK = "127.0.0.1"


class Target(NamedTuple):
    """A client repeats the address that it was given, so a mark in it shows whom it meant."""

    gateway: Address
    daemon: str = ""
    name: str = ""
    """Of a schedd, its own; of DAGMan, its cluster; of any other daemon, its host's."""

    def __str__(self) -> str:
        mark = f"daemon={self.daemon}&name={quote(self.name, safe='')}&" if self.daemon else ""
        return f"<{self.gateway.place}?{mark}noUDP>"

    @classmethod
    def parse(cls, text: str, default: Address) -> "Target":
        marks = dict(parse_qsl(text.removesuffix(">").partition("?")[2]))
        try:
            gateway = Address.parse(text)._replace(route="")
        except (MinicondorError, ValueError):
            gateway = default
        return cls(gateway, marks.get("daemon", ""), marks.get("name", ""))


def listed_daemons(config: Config) -> list[str]:
    """This host's daemons, as HTCondor's clients know them."""
    names = dict.fromkeys(["master", *config.daemon_list()])
    return [name for name in names if name != "gateway"]


def ready_ad(config: Config, pids: Mapping[str, int], gateway: Address | None) -> ClassAd:
    """What `condor_who -quick` prints. `pids` are those of the daemons that run."""
    daemons = listed_daemons(config)
    alive = sum(daemon in pids for daemon in daemons)
    ad = ClassAd({"NumDaemons": len(daemons), "NumAlive": alive, "IsReady": alive == len(daemons)})
    for daemon in daemons:
        ad[daemon.upper()] = "Alive" if daemon in pids else "Dead"
        ad[f"{daemon.upper()}_PID"] = pids.get(daemon, 0)
        if gateway and daemon in pids:
            name = config.text("SCHEDD_NAME" if daemon == "schedd" else "FULL_HOSTNAME")
            ad[f"{daemon.upper()}_Addr"] = str(Target(gateway, daemon, name))
    return ad
