"""The file that CONDOR_CONFIG names, which points HTCondor's clients at the gateway."""

from pathlib import Path

from minicondor.atomic import replace_file
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address
from minicondor.wire.gateway_address import LOOPBACK, Target, listed_daemons

# Clients find both without DNS: they never look up a name that has an @.
OUR_HOST = "localhost"
OUR_SCHEDD = "schedd@gateway"
_SHARED_KNOBS = ("UID_DOMAIN", "FILESYSTEM_DOMAIN", "LOG")


def write_client_files(address: Address, config: Config) -> None:
    gateway = Address(LOOPBACK, address.port)
    master = Target(gateway, "master", config.text("FULL_HOSTNAME"))
    _replace(config.path("LOG") / ".master_address", str(master), 0o644)  # for `condor_who`
    _replace(config.path("GATEWAY_CLIENT_CONFIG"), _client_config(gateway, config), 0o644)


def _client_config(gateway: Address, config: Config) -> str:
    knobs = {
        "COLLECTOR_HOST": str(Target(gateway)),
        "SCHEDD_HOST": OUR_SCHEDD,  # without it, condor_history looks for a file
        "NETWORK_INTERFACE": gateway.host,
        "NETWORK_HOSTNAME": OUR_HOST,
        "BIND_ALL_INTERFACES": "false",
        "ENABLE_IPV6": "false",
        "SEC_CLIENT_AUTHENTICATION_METHODS": "FS",
        "DELEGATE_JOB_GSI_CREDENTIALS": "false",  # a proxy is spooled like any file
        "USE_JOBSETS": "true",
        "DAEMON_LIST": " ".join(listed_daemons(config)).upper(),
        "MASTER_ADDRESS_FILE": "",  # the collector knows more of it
        "CONDOR_IDS": "0.0",  # otherwise root calls as the user `condor`
        "LOCAL_CONFIG_DIR": "",
        "USER_CONFIG_FILE": "",
        **{name: config.text(name) for name in _SHARED_KNOBS},
    }
    header = "# For HTCondor's own clients. minicondor's gateway rewrites this file as it starts.\n"
    return header + "".join(f"{name} = {value}\n" for name, value in knobs.items())


def _replace(path: Path, text: str, mode: int) -> None:
    try:
        replace_file(path, text, mode=mode)
    except OSError as error:
        raise MinicondorError(f"cannot write {path}: {error.strerror}") from None
