"""What the configuration knows of this host without being told. Nothing here asks the network."""

import functools
import os
import pwd
import re
from collections.abc import Mapping
from typing import NamedTuple

from minicondor.config.cgroup_limits import cgroup_limits

_ARCHITECTURES = {"x86_64": "X86_64", "amd64": "X86_64", "i686": "INTEL", "arm64": "aarch64"}
_SYSTEMS = {"Linux": "LINUX", "Darwin": "macOS"}
_DISTRIBUTIONS = {
    "rhel": "RedHat",
    "centos": "CentOS",
    "almalinux": "AlmaLinux",
    "amzn": "AmazonLinux",
    "opensuse": "openSUSE",
    "sles": "SUSE",
    "scientific": "SL",
}


def detected_values() -> dict[str, str]:
    system = os.uname()
    try:
        user = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container may run under an id that has no account
        user = str(os.getuid())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    allowed = cgroup_limits()
    return {
        "ARCH": _ARCHITECTURES.get(system.machine, system.machine),
        "OPSYS": _SYSTEMS.get(system.sysname, system.sysname.upper()),
        "UNAME_ARCH": system.machine,
        "UNAME_OPSYS": system.sysname,
        "FULL_HOSTNAME": system.nodename,
        "HOSTNAME": system.nodename.partition(".")[0],
        "USERNAME": user,
        "DETECTED_CORES": str(os.cpu_count() or 1),
        "DETECTED_CPUS": str(max(1, int(min(usable or 1, allowed.cpus)))),
        "DETECTED_MEMORY": str(int(min(memory, allowed.memory_bytes)) >> 20),
    }


class OperatingSystem(NamedTuple):
    name: str
    long_name: str
    major: int
    minor: int

    @property
    def version(self) -> int:
        return self.major * 100 + self.minor

    @property
    def name_and_major(self) -> str:
        return f"{self.name}{self.major}"


@functools.cache
def operating_system() -> OperatingSystem:
    import platform

    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {"NAME": platform.system(), "VERSION_ID": platform.mac_ver()[0]}
    return read_os_release(release)


def read_os_release(release: Mapping[str, str]) -> OperatingSystem:
    """Under the names that HTCondor gives to distributions."""
    family = release.get("ID", release["NAME"]).partition("-")[0]
    name = _DISTRIBUTIONS.get(family) or _SYSTEMS.get(family) or family.title()
    major, minor, *_ = *map(int, re.findall(r"\d+", release.get("VERSION_ID", ""))), 0, 0
    return OperatingSystem(name, release.get("PRETTY_NAME", name), major, min(minor, 99))


def physical_cpus() -> int:
    import psutil

    return psutil.cpu_count(logical=False) or os.cpu_count() or 1


def most_public_address(version: int | None = None) -> str:
    """Of this host's own addresses. IPv4 wins among equals, and link-local ones do not count."""
    import ipaddress
    import socket

    import psutil

    addresses = [
        ipaddress.ip_address(each.address)
        for interface in psutil.net_if_addrs().values()
        for each in interface
        if each.family in (socket.AF_INET, socket.AF_INET6)
    ]
    usable = [a for a in addresses if version in (None, a.version) and not a.is_link_local]
    usable.sort(key=lambda a: (a.is_loopback, not a.is_global, a.version))
    return str(usable[0]) if usable else "" if version else "127.0.0.1"
