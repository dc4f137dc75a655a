"""What the configuration knows of this host without being told. Nothing here asks the network."""

import os
import pwd

from minicondor.config.cgroup_limits import cgroup_limits

_ARCHITECTURES = {"x86_64": "X86_64", "amd64": "X86_64", "i686": "INTEL", "arm64": "aarch64"}
_SYSTEMS = {"Linux": "LINUX", "Darwin": "macOS"}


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
