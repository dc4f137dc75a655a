"""The attributes that describe the operating system, the processor and the clock."""

import functools
import re
import time
from pathlib import Path

from minicondor.classad import ExprTree
from minicondor.config import Config

_TEXTS = ("OpSysAndVer", "OpSysLegacy", "OpSysLongName", "OpSysName", "OpSysShortName")
_NUMBERS = {
    "OpSysVer": "OPSYSVER",
    "OpSysMajorVer": "OPSYSMAJORVER",
    "DetectedCpus": "DETECTED_CPUS",
    "DetectedMemory": "DETECTED_MEMORY",
}
_CPU_NUMBERS = {"CpuFamily": "cpu family", "CpuModelNumber": "model", "CpuCacheSize": "cache size"}
_FLAGS = ("ssse3", "sse4_1", "sse4_2", "avx", "avx2", "avx512f", "avx512dq", "avx512_vnni")
_X86_LEVELS = (
    "cmov cx8 fpu fxsr lm mmx sse2 syscall",
    "cx16 lahf_lm popcnt sse4_1 sse4_2 ssse3",
    "abm avx avx2 bmi1 bmi2 f16c fma movbe xsave",
    "avx512bw avx512cd avx512dq avx512f avx512vl",
)
"""What each level of x86-64 adds to the one before."""


def platform_attributes(config: Config) -> dict[str, object]:
    return {
        **{name: config.text(name) for name in _TEXTS},
        **{name: config.integer(knob, 0) for name, knob in _NUMBERS.items()},
        **_processor(),
    }


@functools.cache
def _processor() -> dict[str, object]:
    try:
        with Path("/proc/cpuinfo").open() as file:
            return read_cpuinfo(file.read(1 << 14))
    except OSError:
        return {}


def read_cpuinfo(text: str) -> dict[str, object]:
    first = dict(re.findall(r"(?m)^(.*?)\s*: (.*)", text.partition("\n\n")[0]))
    flags = set(first.get("flags", "").split())
    attributes: dict[str, object] = {f"has_{flag}": True for flag in _FLAGS if flag in flags}
    for name, key in _CPU_NUMBERS.items():
        if number := re.match(r"\d+", first.get(key, "")):
            attributes[name] = int(number[0])
    for level, needed in enumerate(_X86_LEVELS, 1):
        if not flags.issuperset(needed.split()):
            break
        attributes["Microarch"] = f"x86_64-v{level}"
    return attributes


def clock_attributes(now: float) -> dict[str, object]:
    """Expressions, so that no ad is sent again only because time has passed."""
    local = f"(time() + {time.localtime(now).tm_gmtoff})"
    texts = {
        "MyCurrentTime": "time()",
        "MonitorSelfAge": "time() - MY.DaemonStartTime",
        "ClockMin": f"{local} / 60 % 1440",
        "ClockDay": f"({local} / 86400 + 4) % 7",
        "TotalJobRunTime": "time() - MY.JobStart - MY.TotalJobSuspendTime",
        "RetirementTimeRemaining": "MY.RetirementEnds > time() ? MY.RetirementEnds - time() : 0",
    }
    return {name: ExprTree(text) for name, text in texts.items()}
