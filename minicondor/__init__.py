"""A pure-Python batch scheduler with HTCondor's semantics."""

__all__ = ["__version__"]

__version__ = "0.2.0"
HTCONDOR_VERSION = "23.9.6"
"""The release whose behaviour we follow, which is what clients test."""
