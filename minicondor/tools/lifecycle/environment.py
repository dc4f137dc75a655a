"""The environment in which other people's programs find a pool, under HTCondor's names.

The `condor_X` names are links in the pool's own folder, so installing minicondor hides nothing.
"""

import contextlib
import os
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path

from minicondor.config import Config, PoolFolder, load_config
from minicondor.config.process_records import find_process
from minicondor.config.settings import read_settings
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address


def pool_environment(pool: PoolFolder, environ: Mapping[str, str]) -> dict[str, str]:
    """With a gateway, HTCondor's own tools are wanted, so our names for them come last."""
    names, tools = str(pool.path / "bin"), str(tool_folder())
    if os.pathsep in names:
        raise MinicondorError(f"{names} cannot be on PATH, for it has a colon; move the pool")
    gateway_variables = client_variables(load_config(pool, environ=environ))
    present = os.get_exec_path(environ)
    path = [tools] * (tools not in present) + [folder for folder in present if folder != names]
    path.insert(len(path) if gateway_variables else 0, names)
    return {"MINICONDOR_POOL": str(pool.path), "PATH": os.pathsep.join(path), **gateway_variables}


def link_condor_names(pool: PoolFolder) -> None:
    """Give each `mc_X` of this installation the name `condor_X`."""
    folder = pool.path / "bin"
    folder.mkdir(exist_ok=True)
    folder.chmod(0o755)
    for tool in tool_folder().glob("mc_*"):
        link = folder / tool.name.replace("mc_", "condor_", 1)
        if not (link.is_symlink() and link.readlink() == tool):
            temporary = folder / f".{link.name}.{os.getpid()}"
            with contextlib.suppress(FileExistsError):
                temporary.symlink_to(tool)
            temporary.replace(link)


def tool_folder() -> Path:
    folders = (
        Path(sysconfig.get_path("scripts")),
        Path(sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))),
        Path(os.path.realpath(sys.argv[0])).parent,
    )
    return next((folder for folder in folders if (folder / "mc_submit").exists()), folders[0])


def with_gateway(pool: PoolFolder, settings: Mapping[str, str]) -> dict[str, str]:
    """The settings, with the gateway added to DAEMON_LIST unless it is there already."""
    given = {name.upper(): name for name in settings}.get("DAEMON_LIST")
    saved = {name.upper(): value for name, value in read_settings(pool).items()}
    listed = settings[given] if given else saved.get("DAEMON_LIST", "$(DAEMON_LIST)")
    if "GATEWAY" in listed.upper():
        return dict(settings)
    daemons = listed if given else "$(DAEMON_LIST)"
    return {**settings, given or "DAEMON_LIST": f"{daemons} GATEWAY"}


def client_variables(config: Config) -> dict[str, str]:
    """What HTCondor's clients need in their environment; nothing, if the pool has no gateway."""
    if "gateway" not in config.daemon_list():
        return {}
    return {"CONDOR_CONFIG": str(config.path("GATEWAY_CLIENT_CONFIG"))}


def gateway_is_ready(pool: PoolFolder, config: Config) -> bool:
    """Whether the clients' file has the address at which the gateway now listens."""
    with contextlib.suppress(FileNotFoundError):
        if (process := find_process(pool, "gateway")) and process.address:
            written = config.path("GATEWAY_CLIENT_CONFIG").read_text(errors="replace")
            return f":{Address.parse(process.address).port}?" in written
    return False
