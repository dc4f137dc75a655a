"""minicondor compare: one workload under several scheduling policies."""

from minicondor.tools.cli import Arguments, Command, Flag
from minicondor.tools.pool.delegation import run_with_daemons
from minicondor.tools.pool.flags import DIR

COMMAND = Command(
    "minicondor compare",
    usage="[FLAG ...] [TRACE.swf]",
    summary="Run a workload under several policies, and compare waits, slowdown, use and fairness.",
    flags=[
        Flag(
            "p|olicy", "a built-in name or FILE.py; repeat it (by default all built-in)", "POLICY"
        ),
        Flag("history", "take the jobs from a pool's history, and its hosts"),
        DIR,
        Flag("ads", "take them from what `mc_history -long` or `-json` printed", "FILE"),
        Flag("jobs", "use only the first N jobs", "N"),
        Flag("hosts", "how many hosts there are", "N"),
        Flag("cpus", "each host's cores (with --hosts, by default the widest job's)", "N"),
        Flag("memory", "each host's memory (by default it is never short)", "MB"),
        Flag("daemons", "run the real daemons too, which is far slower"),
        Flag("plots", "write the plots here (by default comparison.svg)", "FILE"),
        Flag("json", "print the figures as JSON, and write plots only if asked to"),
    ],
    epilogue="Without a workload it makes a sample one. The exit status is 1 if a policy failed.",
)


@COMMAND.main
def main(args: Arguments) -> int:
    run_with_daemons("workloads", args)
