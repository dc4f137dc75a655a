"""The macros that HTCondor defines for configuration files to use."""

import os
import pwd
from collections.abc import Callable

from minicondor import HTCONDOR_VERSION
from minicondor.config import detected
from minicondor.macros.table import Macros

_DAEMONS = ("Master", "Collector", "Negotiator", "Schedd", "Startd", "Starter", "Shadow")
_LOG_NAMES = {"Schedd": "Sched", "Startd": "Start"}
_UNIVERSES = {"Standard": 1, "Vanilla": 5, "MPI": 8, "VM": 13}

_FIXED = {
    "MINUTE": "60",
    "HOUR": "3600",
    **{name.upper(): str(number) for name, number in _UNIVERSES.items()},
    **{f"Is{name}": f"(TARGET.JobUniverse == $({name.upper()}))" for name in _UNIVERSES},
    "StateTimer": "(time() - EnteredCurrentState)",
    "ActivityTimer": "(time() - EnteredCurrentActivity)",
    "BenchmarkTimer": "(time() - LastBenchmark)",
    "SmallJob": "(TARGET.ImageSize < (15 * 1024))",
    "MediumJob": "(TARGET.ImageSize >= (15 * 1024) && TARGET.ImageSize < (50 * 1024))",
    "BigJob": "(TARGET.ImageSize >= (50 * 1024))",
    "BackgroundLoad": "0.3",
    "HighLoad": "0.5",
    "StartIdleTime": "15 * $(MINUTE)",
    "ContinueIdleTime": "5 * $(MINUTE)",
    "MaxSuspendTime": "10 * $(MINUTE)",
    "MaxVacateTime": "10 * $(MINUTE)",
    "CONDOR_VERSION": HTCONDOR_VERSION,
    "IsWindows": "false",
    "RELEASE_DIR": "$(MINICONDOR_POOL)",
    **dict.fromkeys(("BIN", "SBIN", "LIBEXEC"), "$(MINICONDOR_POOL)/bin"),
    "LIB": "$(RELEASE_DIR)/lib",
    "INCLUDE": "$(RELEASE_DIR)/include",
    "ETC": "$(LOCAL_DIR)",
    "LOCK": "$(LOG)",
    "RUN": "$(MINICONDOR_POOL)/run",
    **{f"{name.upper()}_LOG": f"$(LOG)/{_LOG_NAMES.get(name, name)}Log" for name in _DAEMONS},
}


def _is_subsystem(name: str) -> Callable[[Macros], object]:
    return lambda macros: (macros.get("SUBSYSTEM") or "").upper() == name.upper()


def _system(field: str) -> Callable[[Macros], object]:
    return lambda _: getattr(detected.operating_system(), field)


def _address(macros: Macros, version: int | None = None) -> str:
    """Where the daemons listen, if that is one address. Otherwise this host's most public."""
    import ipaddress

    chosen = macros.find("NETWORK_INTERFACE")
    text = macros.expand(chosen.value) if chosen and "ADDRESS" not in chosen.value.upper() else ""
    try:
        address = ipaddress.ip_address(text.strip())
    except ValueError:
        return detected.most_public_address(version)
    if address.is_unspecified:
        return detected.most_public_address(version)
    return str(address) if version in (None, address.version) else ""


def _cpus_limit(macros: Macros) -> int:
    limits = [macros.environ.get(name, "") for name in ("OMP_THREAD_LIMIT", "SLURM_CPUS_ON_NODE")]
    numbers = [
        int(text) for text in (macros.get("DETECTED_CPUS"), *limits) if text and text.isdecimal()
    ]
    return min(filter(None, numbers), default=1)


def _condor_home(_: Macros) -> str:
    try:
        return pwd.getpwnam("condor").pw_dir
    except KeyError:
        return ""


_COMPUTED: dict[str, Callable[[Macros], object]] = {
    **{f"Is{name}": _is_subsystem(name) for name in (*_DAEMONS, "Tool", "Submit")},
    "IsLinux": lambda _: os.uname().sysname == "Linux",
    "IP_ADDRESS": _address,
    "IPV4_ADDRESS": lambda macros: _address(macros, 4),
    "IPV6_ADDRESS": lambda macros: _address(macros, 6),
    "IP_ADDRESS_IS_V6": lambda macros: ":" in _address(macros),
    "DETECTED_PHYSICAL_CPUS": lambda _: detected.physical_cpus(),
    "DETECTED_CPUS_LIMIT": _cpus_limit,
    "PID": lambda _: os.getpid(),
    "PPID": lambda _: os.getppid(),
    "REAL_UID": lambda _: os.getuid(),
    "REAL_GID": lambda _: os.getgid(),
    "TILDE": _condor_home,
    "OPSYSLEGACY": lambda macros: macros.get("OPSYS") or "",
    **dict.fromkeys(("OPSYSNAME", "OPSYSSHORTNAME"), _system("name")),
    **dict.fromkeys(("OPSYSVER", "OPSYS_VER"), _system("version")),
    **dict.fromkeys(("OPSYSANDVER", "OPSYS_AND_VER"), _system("name_and_major")),
    "OPSYSMAJORVER": _system("major"),
    "OPSYSLONGNAME": _system("long_name"),
}

NAMES = {name.lower(): name for name in (*_FIXED, *_COMPUTED)}


def built_in_value(name: str, macros: Macros) -> str:
    """`name` is spelled as in NAMES. What costs time is worked out only now."""
    if name in _FIXED:
        return _FIXED[name]
    value = _COMPUTED[name](macros)
    return str(value).lower() if isinstance(value, bool) else str(value)
