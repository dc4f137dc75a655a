"""`X.metrics`: a finished run's totals as JSON, under HTCondor's names."""

import json
import time
from collections import Counter

from minicondor.classad import ClassAd
from minicondor.config import Config
from minicondor.dag.journal import State
from minicondor.dag.run_state import RunState
from minicondor.model.condor_version import version

from .node_jobs import NodeJobs


def metrics(
    run: RunState, jobs: NodeJobs, dagman_ad: ClassAd, config: Config, began: float, rescue: int
) -> str:
    is_old, now = config.integer("DAGMAN_METRICS_FILE_VERSION") == 1, time.time()
    noun = "jobs" if is_old else "nodes"
    kinds = [noun, f"dag_{noun}", *["service_nodes"] * (not is_old)]
    counts = Counter({f"{kind}{how}": 0 for kind in kinds for how in ("", "_failed", "_succeeded")})
    for name, node in run.dag.nodes.items():
        if node.is_service and is_old:
            continue
        kind = "service_nodes" if node.is_service else kinds[node.is_subdag]
        state = run.records[name].state
        counts[kind] += 1
        counts[f"{kind}_failed"] += state is State.ERROR
        counts[f"{kind}_succeeded"] += state is State.DONE
    totals: dict[str, object] = {
        "client": "condor_dagman",
        "version": version().split()[1],
        "type": "metrics",
        "start_time": round(began, 3),
        "end_time": round(now, 3),
        "duration": round(now - began, 3),
        "exitcode": run.exit_code,
        "dagman_id": str(dagman_ad["ClusterId"]),
        "parent_dagman_id": str(dagman_ad.get("DAGManJobId", "")),
        "rescue_dag_number": rescue,
        **counts,
        f"total_{noun}": sum(counts[kind] for kind in kinds),
        f"total_{noun}_run": sum(counts[f"{k}_failed"] + counts[f"{k}_succeeded"] for k in kinds),
        "DagStatus": int(run.status),
    }
    if not is_old:
        totals |= {
            "metrics_version": 2,
            "has_final_node": run.dag.final is not None,
            "provisioner_nodes": int(run.dag.provisioner is not None),
            "jobs_submitted": jobs.submitted,
            "jobs_succeeded": jobs.succeeded,
            "jobs_failed": jobs.failed,
        }
    if config.boolean("DAGMAN_REPORT_GRAPH_METRICS"):
        widths = run.dag.levels()
        totals |= {"graph_height": len(widths), "graph_width": max(widths, default=0)}
        totals |= {"graph_num_edges": run.dag.edges(), "graph_num_vertices": sum(widths)}
    return json.dumps(totals, indent=4) + "\n"
