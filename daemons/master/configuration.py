"""The configuration that the master gives its daemons, and changes to it over the network."""

from collections.abc import Callable, Collection, Mapping
from fnmatch import fnmatchcase

from minicondor.config import Config, PoolFolder
from minicondor.config.settings import read_settings, save_settings
from minicondor.config.validation import check_knobs
from minicondor.macros.source import SourceLocation
from minicondor.macros.template import NAME
from minicondor.security.authorization import check_lists
from minicondor.wire.admin_commands import SetKnobs
from minicondor.wire.message import Cause, Refused

from ..host.interface import Host

ConfigChecks = Mapping[str, Callable[[Config], None]]
_NEED_A_NEW_MASTER = ("DAEMON_LIST", "COLLECTOR_HOST", "NETWORK_INTERFACE", "FULL_HOSTNAME")
_FOLDERS = ("SPOOL", "LOG", "EXECUTE")
_RUNTIME = SourceLocation("a value set over the network")


class Configuration:
    def __init__(self, host: Host, config: Config, checks: ConfigChecks) -> None:
        self.current = config
        """What the next daemon to start is given."""
        self._host = host
        self._checks = checks
        self._runtime: dict[str, str] = {}
        """What `mc_config_val -rset` has set, by DAEMON.KNOB."""

    def reread(self, *, restarting: Collection[str] = ()) -> list[str]:
        """Returns warnings. A configuration with a mistake in it changes nothing."""
        kept = {
            name: value
            for name, value in self._runtime.items()
            if name.partition(".")[0].lower() not in restarting
        }
        self.current, warnings = self._read_and_check(kept)
        self._runtime = kept
        return warnings

    def set_knobs(self, order: SetKnobs) -> list[str]:
        """Returns warnings. The values take effect at the next `reread`."""
        changes = {self._settable(order, name): value for name, value in order.values.items()}
        new = {name: value for name, value in changes.items() if value is not None}
        runtime = {name: value for name, value in self._runtime.items() if name not in changes}
        warnings = self._read_and_check(runtime | new)[1]
        if order.persistent:
            pool = PoolFolder(self.current.path("MINICONDOR_POOL"))
            unset = (changes.keys() - new.keys()) & set(map(str.upper, read_settings(pool)))
            save_settings(pool, new, unset)
        else:
            self._runtime = runtime | new
        return warnings

    def _settable(self, order: SetKnobs, name: str) -> str:
        """The name with the daemon's prefix, so that no other daemon's rule is bypassed."""
        config = self.current.for_subsystem(order.daemon)
        switch = "ENABLE_PERSISTENT_CONFIG" if order.persistent else "ENABLE_RUNTIME_CONFIG"
        knob = name.upper().removeprefix(prefix := f"{config.subsystem}.")
        allowed = config.words("SETTABLE_ATTRS_ADMINISTRATOR")
        if not config.boolean(switch):
            fix = f"run `minicondor up --set {name}=...` on that host"
            raise Refused(Cause.PERMISSION, f"its {order.daemon} has {switch} off; {fix}")
        if "." in knob or not NAME.fullmatch(knob):
            raise Refused(Cause.INVALID, f"{name!r} cannot name a knob of the {order.daemon}")
        if not (order.values[name] or "").expandtabs().isprintable():
            # Further lines in settings.conf could set a knob that is not listed.
            raise Refused(Cause.INVALID, f"the value of {knob} must be one line of text")
        if not any(fnmatchcase(knob, pattern.upper()) for pattern in allowed):
            problem = f"its {order.daemon}'s SETTABLE_ATTRS_ADMINISTRATOR does not list {knob}"
            raise Refused(Cause.PERMISSION, problem)
        return prefix + knob

    def _read_and_check(self, runtime: Mapping[str, str]) -> tuple[Config, list[str]]:
        new = self._host.processes.reread_config()
        new.macros.definitions = dict(new.macros.definitions)  # other views may share them
        for name, value in runtime.items():
            new.macros.define(name, value, _RUNTIME)
        warnings = check_knobs(new)
        for daemon in ("master", *self.current.daemon_list()):
            before, after = self.current.for_subsystem(daemon), new.for_subsystem(daemon)
            for knob in _NEED_A_NEW_MASTER + _FOLDERS:
                if before.text(knob) != after.text(knob):
                    problem = f"a change of {knob} needs `minicondor restart` on that host"
                    raise after.error(knob, problem)
            check_lists(after)
            if check := self._checks.get(daemon):
                check(after)
        return new, warnings
