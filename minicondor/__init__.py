"""A pure-Python batch scheduler with HTCondor's semantics."""

__all__ = ["__version__"]

__version__ = "0.1.0"
