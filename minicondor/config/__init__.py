"""Configuration: the knob table, and the files and variables that set knobs.

`knobs/`, `knob` and `table` define the knobs, and `reference` prints them. `loader` reads files,
`templates`, `settings` and `detected` values (with `cgroup_limits`) into the Config of `values`,
which falls back on `built_in_macros`; `validation` checks it. `pool_folder`, `process_records`,
`public_settings`, `log_files` and `daemon_off_files` describe the files of a pool.
"""

from typing import TYPE_CHECKING

from minicondor.config.pool_folder import PoolFolder as PoolFolder
from minicondor.lazy import lazy_names

if TYPE_CHECKING:
    from minicondor.config.loader import load_config as load_config
    from minicondor.config.values import Config as Config
    from minicondor.config.values import ConfigError as ConfigError
else:  # most tools need only the folder
    __getattr__ = lazy_names(
        __name__, {"config.loader": "load_config", "config.values": "Config ConfigError"}
    )
