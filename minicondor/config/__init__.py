"""Configuration: the knob table, and the files and variables that set knobs."""

from minicondor.config.loading import load_config
from minicondor.config.pool_folder import PoolFolder
from minicondor.config.values import Config, ConfigError

__all__ = ["Config", "ConfigError", "PoolFolder", "load_config"]
