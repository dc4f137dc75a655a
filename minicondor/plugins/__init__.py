"""File transfer plugins: the base for writing one, and those that every pool has.

base, credentials, proxies, retries   what they share
file, http, rsync, s3, pelican        one plugin each
rclone                                with rclone_remotes (from a URL to rclone's settings)
globus                                with globus_task, and globus_command (`mc_globus_transfer`)
"""

from minicondor.plugins.base import Plugin

__all__ = ["Plugin"]
