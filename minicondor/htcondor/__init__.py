"""A blocking client API in the shape of `htcondor2`."""

from minicondor.htcondor.release import platform, version

__all__ = ["platform", "version"]
