"""The file that CONDOR_CONFIG names, which points HTCondor's clients at the gateway."""

from pathlib import Path

from minicondor.atomic import replace_file
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.wire.address import Address

# Clients find both without DNS: they never look up a name that has an @.
OUR_HOST = "localhost"
OUR_SCHEDD = "schedd@gateway"
ELSEWHERE = "alias=another-schedd"
_SHARED_KNOBS = ("UID_DOMAIN", "FILESYSTEM_DOMAIN")


def address_for_clients(gateway: Address, *, elsewhere: bool = False) -> str:
    """A client repeats the address that it was given, so a mark shows which schedd it meant."""
    return f"<{gateway.host}:{gateway.port}?{ELSEWHERE + '&' if elsewhere else ''}noUDP>"


def write_client_files(gateway: Address, config: Config) -> None:
    _replace(config.path("GATEWAY_CLIENT_CONFIG"), _client_config(gateway, config), 0o644)


def _client_config(gateway: Address, config: Config) -> str:
    knobs = {
        "COLLECTOR_HOST": address_for_clients(gateway),
        "SCHEDD_HOST": OUR_SCHEDD,  # without it, condor_history looks for a file
        "NETWORK_INTERFACE": gateway.host,
        "NETWORK_HOSTNAME": OUR_HOST,
        "BIND_ALL_INTERFACES": "false",
        "ENABLE_IPV6": "false",
        "SEC_CLIENT_AUTHENTICATION_METHODS": "FS",
        "SEC_CLIENT_ENCRYPTION": "OPTIONAL",
        "SEC_CLIENT_INTEGRITY": "OPTIONAL",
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
