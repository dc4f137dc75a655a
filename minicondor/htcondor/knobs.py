"""`param`: the configuration, as a mapping."""

from collections.abc import Iterator, MutableMapping

from minicondor.config import Config, load_config


class Knobs(MutableMapping[str, str]):
    """Expanded values by name, ignoring case. What is set here changes only this mapping."""

    def __init__(self) -> None:
        self.subsystem = "TOOL"
        self._config: Config | None = None
        self._changed: dict[str, str] = {}

    def reload(self) -> None:
        self._config = None
        self._changed.clear()

    def set_subsystem(self, name: str) -> None:
        self.subsystem, self._config = name.upper(), None

    def _loaded(self) -> Config:
        self._config = self._config or load_config(subsystem=self.subsystem)
        return self._config

    def __getitem__(self, name: str) -> str:
        general = self._changed.get(name.upper(), self._loaded().get(name))
        value = self._changed.get(f"{self.subsystem}.{name.upper()}", general)
        if not value:  # to HTCondor, an empty knob is not set
            raise KeyError(name)
        return value

    def __setitem__(self, name: str, value: str) -> None:
        self._changed[name.upper()] = value

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self[name] = ""

    def __iter__(self) -> Iterator[str]:
        names = dict.fromkeys([*map(str.upper, self._loaded().names()), *self._changed])
        return (name for name in names if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


param = Knobs()


def set_subsystem(subsystem: str, subsystem_type: object = None) -> None:
    """From now on, `param` prefers `SUBSYSTEM.NAME` to `NAME`, as that daemon does."""
    param.set_subsystem(subsystem)


def reload_config() -> None:
    """Forget what `param` has read or been told."""
    param.reload()
