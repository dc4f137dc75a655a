"""minicondor doctor: what a pool's hosts really enforce, and how to get the rest."""

import contextlib
import os
import shutil
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator

from minicondor.classad import ClassAd
from minicondor.config import PoolFolder
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import AdTypes, Collector
from minicondor.tools.cli import Arguments, Command, warn
from minicondor.tools.pool.dir_flag import DIR, chosen_pool, expect_no_words
from minicondor.tools.pool.shutdown import stop_pool
from minicondor.tools.pool.startup import start_pool
from minicondor.tools.views.doctor_report import findings, is_probed

COMMAND = Command(
    "minicondor doctor",
    usage="[FLAG ...]",
    summary="Say what each execute host enforces and can run, and how to get the rest.",
    flags=[DIR],
    epilogue="If the pool is not running, a temporary one with the default settings is examined. "
    "The exit status is 1 if a host is out of order.",
)
_PATIENCE = 30.0


@COMMAND.main
def main(args: Arguments) -> int:
    expect_no_words(args)
    with _running(chosen_pool(args)) as pool:
        hosts = _hosts(Collector(pool))
    if not hosts:
        raise MinicondorError("the pool has no execute host; see `minicondor logs startd`")
    for place, (name, slot) in enumerate(sorted(hosts.items())):
        print(f"\n{name}" if place else name)
        for topic, state, advice in findings(slot):
            print(_paragraph(f"  {topic:13}", state))
            if advice:
                print(_paragraph(" " * 15 + "-> ", advice))
    return int(any("OutOfOrderReason" in slot for slot in hosts.values()))


@contextlib.contextmanager
def _running(pool: PoolFolder) -> Iterator[PoolFolder]:
    if pool.is_running():
        yield pool
        return
    print(f"No pool is running in {pool.path}; trying a temporary one.", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="minicondor-") as folder:
        trial = PoolFolder(os.path.join(folder, "pool"))
        start_pool(trial, {}, warn)
        try:
            yield trial
        finally:
            stop_pool(trial)


def _hosts(collector: Collector) -> dict[str, ClassAd]:
    """A slot of each. One that has only just started is still trying its container runtimes."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        slots = collector.query(AdTypes.Startd, "DynamicSlot =!= true")
        if all(map(is_probed, slots)) or time.monotonic() > deadline:
            return {slot.text("Machine", ""): slot for slot in slots}
        time.sleep(0.1)


def _paragraph(head: str, text: str) -> str:
    return textwrap.fill(
        text,
        shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize,
        initial_indent=head,
        subsequent_indent=" " * len(head),
        break_long_words=False,
        break_on_hyphens=False,
    )
