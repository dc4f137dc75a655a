"""A run's settings: the command line's, then those of its CONFIG file, then the pool's."""

import os
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple, TypeVar

from minicondor.config import Config, PoolFolder, load_config
from minicondor.config.loader import Loader
from minicondor.config.table import find_knob
from minicondor.dag.control import THROTTLES
from minicondor.dag.graph import Dag
from minicondor.dag.options import Options
from minicondor.macros.source import SourceError, SourceLocation, Warn

T = TypeVar("T")


class Settings(NamedTuple):
    """A limit of 0 is no limit."""

    max_jobs: int = 0
    max_idle: int = 0
    max_pre: int = 0
    max_post: int = 0
    max_hold: int = 0
    always_run_post: bool = False
    auto_rescue: bool = True
    append_vars: bool = False
    depth_first: bool = False
    check_interval: float = 60
    max_submits: int = 0
    submit_delay: float = 0
    tolerated_failures: int = 0
    fail_fast: bool = True
    max_job_holds: int = 0
    ceilings: Mapping[str, int] = MappingProxyType({})
    """The pool's own limits, by field. A running DAG's cannot be raised above them."""


def configure(
    dag: Dag, options: Options, warn: Warn, pool: PoolFolder | None = None
) -> tuple[Config, Settings]:
    config = load_config(pool, subsystem="DAGMAN")
    unbounded = config.boolean("DAGMAN_DISABLE_ADMIN_THROTTLE_LIMITING")
    ceilings = {} if unbounded else {t.field: config.integer(t.knob) for t in THROTTLES.values()}
    default = config.text("DAGMAN_CONFIG_FILE")
    if chosen := _config_file(dag, options, default):
        Loader(config).read_source(*chosen)
        for key, (name, _, place) in config.macros.definitions.items():
            if place.source == chosen[0] and key.startswith("dagman") and not find_knob(key):
                warn(f"{place}: minicondor does not read {name}, so it has no effect")

    def limit(given: int | None, knob: str) -> int:
        return max(0, _either(given, config.integer(knob)))

    return config, Settings(
        limit(options.maxjobs, "DAGMAN_MAX_JOBS_SUBMITTED"),
        limit(options.maxidle, "DAGMAN_MAX_JOBS_IDLE"),
        limit(options.maxpre, "DAGMAN_MAX_PRE_SCRIPTS"),
        limit(options.maxpost, "DAGMAN_MAX_POST_SCRIPTS"),
        limit(options.maxhold, "DAGMAN_MAX_HOLD_SCRIPTS"),
        _either(options.alwaysrunpost, config.boolean("DAGMAN_ALWAYS_RUN_POST")),
        _either(options.autorescue, config.boolean("DAGMAN_AUTO_RESCUE")),
        config.boolean("DAGMAN_DEFAULT_APPEND_VARS"),
        config.boolean("DAGMAN_SUBMIT_DEPTH_FIRST"),
        max(0.1, config.real("DAGMAN_CHECK_QUEUE_INTERVAL")),
        limit(None, "DAGMAN_MAX_SUBMITS_PER_INTERVAL"),
        config.real("DAGMAN_SUBMIT_DELAY"),
        limit(None, "DAGMAN_NODE_JOB_FAILURE_TOLERANCE"),
        config.boolean("DAGMAN_REMOVE_JOB_LIST_ON_FAILURE"),
        limit(None, "DAGMAN_MAX_JOB_HOLDS"),
        ceilings,
    )


def _config_file(dag: Dag, options: Options, default: str) -> tuple[str, SourceLocation] | None:
    if not options.config:
        return dag.config or ((default, SourceLocation("DAGMAN_CONFIG_FILE")) if default else None)
    if dag.config and os.path.abspath(dag.config[0]) != os.path.abspath(options.config):
        raise SourceError("a run has one CONFIG file, and -config names another", dag.config[1])
    return options.config, SourceLocation("-config")


def _either(given: T | None, configured: T) -> T:
    return configured if given is None else given
