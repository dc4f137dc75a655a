"""The rules for a job's credentials: an X.509 proxy, stored credentials, and a token in a file."""

import os
import re
import time

from minicondor.errors import MinicondorError
from minicondor.model.oauth import PERMISSIONS_NEEDED, SERVICES_NEEDED, CredentialName, Permissions
from minicondor.submit.job import Attributes, Job, absolute
from minicondor.words import split_list


def x509_proxy(job: Job) -> Attributes:
    name, command = job.file_name("x509userproxy"), "x509userproxy"
    if name is not None:
        path = absolute(job.initial_folder(), name)
    elif job.boolean(command := "use_x509userproxy"):
        usual = job.macros.environ.get("X509_USER_PROXY") or f"/tmp/x509up_u{os.getuid()}"
        path = absolute(job.folder, usual)
    else:
        return {}
    from minicondor.model.x509_proxy import proxy_attributes

    try:
        with open(path, "rb") as file:
            attributes = proxy_attributes(file.read(1 << 20))
    except OSError as error:
        raise job.error(command, f"cannot read the proxy {path}: {error.strerror}") from None
    except ValueError:
        raise job.error(command, f"the proxy {path} holds no X.509 certificate") from None
    left = int(attributes["x509UserProxyExpiration"]) - time.time()
    if left < job.config.integer("CRED_MIN_TIME_LEFT"):
        state = "has expired" if left <= 0 else f"expires in {left:.0f} s (CRED_MIN_TIME_LEFT)"
        raise job.error(command, f"the proxy {path} {state}; make a new one")
    return {"x509userproxy": path, **attributes}


def oauth_services(job: Job) -> Attributes:
    """Whether they are stored is for the schedd to say."""
    services = split_list(job.unquoted(command := "use_oauth_services") or "")
    if not services or services == ["false"]:
        return {}
    _refuse_in_grid_universe(job, command)
    try:
        needed = {name: _permissions(job, name) for each in services for name in _names(job, each)}
    except MinicondorError as error:
        raise job.error(command, str(error)) from None
    words = sorted("*".join(filter(None, name)) for name in needed)
    attributes: Attributes = {SERVICES_NEEDED: ",".join(words)}
    if asked := {str(name): each for name, each in needed.items() if any(each)}:
        import json

        attributes[PERMISSIONS_NEEDED] = json.dumps(asked)
    return attributes


def _names(job: Job, service: str) -> list[CredentialName]:
    """As in HTCondor, a service with handles has no plain credential, unless a command names it."""
    pattern = re.compile(rf"{re.escape(service)}_oauth_(?:permissions|resource)(?:_(.+))?", re.I)
    commands = (pattern.fullmatch(each.name) for each in job.macros.definitions.values())
    handles = [command[1] or "" for command in commands if command] or [""]
    return [CredentialName(service, handle).checked() for handle in handles]


def _permissions(job: Job, name: CredentialName) -> Permissions:
    ending = name.handle and f"_{name.handle}"
    commands = (f"{name.service}_oauth_{what}{ending}" for what in ("permissions", "resource"))
    return Permissions.parse(*((job.macros.get(each) or "").strip() for each in commands))


def scitoken(job: Job) -> Attributes:
    name, command = job.file_name("scitokens_file"), "scitokens_file"
    is_auto = (job.text("use_scitokens") or "").lower() == "auto"
    wanted = None if is_auto else job.boolean("use_scitokens")
    if wanted is False or not (name or wanted or is_auto):
        return {}
    if name:
        path = absolute(job.initial_folder(), name)
    elif usual := job.macros.environ.get("BEARER_TOKEN_FILE"):
        path, command = absolute(job.folder, usual), "use_scitokens"
    elif is_auto:
        return {}
    else:
        raise job.error("use_scitokens", "name the token with scitokens_file or BEARER_TOKEN_FILE")
    _refuse_in_grid_universe(job, command)
    if "scitokens" in split_list(job.unquoted("use_oauth_services") or ""):
        raise job.error(command, "use_oauth_services names scitokens too; keep one of the two")
    if job.should_check(path) and job.files.size(path) is None:
        raise job.error(command, f"the token {path} does not exist")
    return {"ScitokensFile": path}


def _refuse_in_grid_universe(job: Job, command: str) -> None:
    if job.universe() == "grid":
        raise job.error(command, f"minicondor does not support {command} in the grid universe")
