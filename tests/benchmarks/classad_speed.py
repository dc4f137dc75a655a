"""Time the ClassAd library, beside HTCondor's `classad2` where that has the same operation.

Run it with `python tests/benchmarks/classad_speed.py`. Each figure is the best of many short
rounds. It fails if a five-clause Requirements evaluates more slowly here than through `classad2`.
"""

import os
import sys
import timeit

from minicondor import classad
from minicondor.classad.wire import from_wire, to_wire

REQUIREMENTS = (
    '(TARGET.Arch == "X86_64") && (TARGET.OpSys == "LINUX") && (TARGET.Disk >= RequestDisk)'
    " && (TARGET.Memory >= RequestMemory) && (TARGET.HasFileTransfer)"
)
JOB = f"[RequestDisk = 1000; RequestMemory = 2048; Requirements = {REQUIREMENTS}]"
SLOT = '[Arch = "X86_64"; OpSys = "LINUX"; Disk = 9000; Memory = 4096; HasFileTransfer = true]'
VALUES = ["1", '"some text"', "true", "12345", '"/home/ann/out.txt"'] * 18 + ["2.5", "A + 1"] * 5
WIDE = "[" + ";".join(f"Attribute{n} = {value}" for n, value in enumerate(VALUES)) + "]"


def operations(module):
    job, slot, wide = module.ClassAd(JOB), module.ClassAd(SLOT), module.ClassAd(WIDE)
    requirements = job.lookup("Requirements")
    assert requirements.eval(job, slot) is True
    return {
        "five-clause Requirements": lambda: requirements.eval(job, slot),
        "slot.matches(job)": lambda: slot.matches(job),
        "eval of a constant": lambda: job.eval("RequestMemory"),
        "printOld, 100 attributes": wide.printOld,
    }


def microseconds(*rivals):
    """Rounds alternate, so that a busy machine slows every rival alike."""
    rounds = [[timeit.timeit(rival, number=100) for rival in rivals] for _ in range(100)]
    return [min(times) * 1e4 for times in zip(*rounds, strict=True)]


def main():
    os.environ["CONDOR_CONFIG"] = os.devnull
    import classad2
    import htcondor2  # noqa: F401  # switches on a pool's scoping rules

    ours, theirs = operations(classad), operations(classad2)
    results = {name: microseconds(ours[name], theirs[name]) for name in ours}
    wide = classad.ClassAd(WIDE)
    encoded = to_wire(wide)
    results["to_wire, 100 attributes"] = microseconds(lambda: to_wire(wide))
    results["from_wire, 100 attributes"] = microseconds(lambda: from_wire(encoded))

    print(f"{'microseconds':<28}{'minicondor':>12}{'classad2':>12}")
    for name, times in results.items():
        print(f"{name:<28}" + "".join(f"{each:>12.1f}" for each in times))
    here, there = results["five-clause Requirements"]
    return 0 if here <= there else 1


if __name__ == "__main__":
    sys.exit(main())
