"""File transfer plugins: the base for writing one, and those that every pool has."""

from minicondor.plugins.base import Plugin

__all__ = ["Plugin"]
