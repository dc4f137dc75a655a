"""The variables that tell a plugin which proxy to use: the host's knobs, or the job's choice."""

from collections.abc import Mapping

from minicondor.config import Config

_PROXIES = ("all_proxy", "http_proxy", "https_proxy")
_LOGIN_FILE = "CURL_PROXY_LOGIN_FILE"
_KNOBS = {"http_proxy": "HTTP_PROXY", "no_proxy": "NO_PROXY", _LOGIN_FILE: "HTTP_PROXY_LOGIN_FILE"}


def proxy_variables(config: Config, job: Mapping[str, str]) -> dict[str, str]:
    """`job` is the job's environment. As for curl, a name in lower case wins."""
    variables = {name: text for name, knob in _KNOBS.items() if (text := config.get(knob))}
    hosts_proxy = _place(variables.get("http_proxy", ""))
    for name in (*_PROXIES, "no_proxy"):
        if (text := job.get(name, job.get(name.upper()))) is not None:
            if name in _PROXIES and _place(text) not in ("", hosts_proxy):
                variables[_LOGIN_FILE] = ""  # the host's login is for the host's proxy
            if name == "all_proxy" and text:  # the host's would otherwise win, being more specific
                variables |= dict.fromkeys(_PROXIES, "")
            variables[name] = text
    if _LOGIN_FILE in job:
        variables[_LOGIN_FILE] = job[_LOGIN_FILE]
    return variables


def _place(proxy: str) -> str:
    return proxy.removeprefix("http://").removesuffix("/")
