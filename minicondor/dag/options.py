"""What a run is told besides its DAG files, by `mc_submit_dag` or `Submit.from_dag`."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self
from urllib.parse import quote, unquote

from minicondor.errors import MinicondorError
from minicondor.words import did_you_mean


class ConflictingOptions(MinicondorError, RuntimeError):
    """A RuntimeError too, which is what callers of htcondor2 catch."""


class Options(NamedTuple):
    """Each is named as its flag is. None leaves the matter to the configuration."""

    dag: tuple[str, ...]
    usedagdir: bool = False
    maxjobs: int | None = None
    maxidle: int | None = None
    maxpre: int | None = None
    maxpost: int | None = None
    maxhold: int | None = None
    alwaysrunpost: bool | None = None
    autorescue: bool | None = None
    dorescuefrom: int = 0
    priority: int = 0
    config: str = ""
    force: bool = False
    update_submit: bool = False
    outfile_dir: str = ""
    state_dir: str = ""
    start_at: tuple[str, ...] = ()
    var: tuple[str, ...] = ()
    batch_name: str = ""
    notification: str = ""
    import_env: bool = False
    include_env: tuple[str, ...] = ()
    insert_env: tuple[str, ...] = ()
    insert_sub_file: str = ""
    append: tuple[str, ...] = ()
    rescuefile: str = ""
    load_save: str = ""
    dorecovery: bool = False
    do_recurse: bool = False
    suppress_notification: bool | None = None
    lockfile: str = ""
    dagman: str = ""
    batch_id: str = ""
    acctgroup: str = ""
    acctgroupuser: str = ""

    @classmethod
    def of(cls, given: Iterable[tuple[str, object]]) -> Self:
        """Names ignore case, dashes and underscores. A repeated name adds to a list."""
        values: dict[str, Any] = {"dag": ()}
        for written, value in given:
            key = written.lower().replace("-", "").replace("_", "")
            if key in _NO_EFFECT:
                continue
            if key in _OPPOSITES:
                key, value = _OPPOSITES[key], not _read("force", value, ())
            if not (name := _NAMES.get(key)):
                hint = did_you_mean(written, list(cls._fields), cutoff=0.7)
                raise MinicondorError(f"minicondor has no DAG option named {written!r}{hint}")
            values[name] = _read(name, value, values.get(name, ()))
        for one, other in _CONFLICTS:
            if values.get(one) and values.get(other):
                raise ConflictingOptions(f"{one} and {other} cannot be used together; choose one")
        return cls(**values)

    @classmethod
    def from_words(cls, words: Iterable[str]) -> Self:
        pairs = (word.partition("=") for word in words)
        return cls.of((name, unquote(text, errors="surrogateescape")) for name, _, text in pairs)

    def words(self) -> list[str]:
        """DAGMan's command line. No word has a character that a submit file would act on."""
        return [
            f"{name}={quote(str(each), safe='/=:,+@', errors='surrogateescape')}"
            for name, value in self._asdict().items()
            if name == "dag" or value != self._field_defaults[name]
            for each in (value if isinstance(value, tuple) else [value])
        ]

    @property
    def variables(self) -> Mapping[str, str]:
        return {name.strip(): text for name, _, text in (each.partition("=") for each in self.var)}


_NAMES = {name.replace("_", ""): name for name in Options._fields} | {
    # The other names that htcondor2 knows them by.
    "postrun": "alwaysrunpost",
    "configfile": "config",
    "getfromenv": "include_env",
    "addtoenv": "insert_env",
    "appendfile": "insert_sub_file",
    "appendlines": "append",
    "dagfiles": "dag",
    "dagmanpath": "dagman",
    "dorecov": "dorecovery",
    "recurse": "do_recurse",
    "savefile": "load_save",
}
_OPPOSITES = {
    "dontalwaysrunpost": "alwaysrunpost",
    "dontsuppressnotification": "suppressnotification",
    "norecurse": "dorecurse",
}
# There is one way to submit, one level of detail, and no second program whose version could differ.
_NO_EFFECT = (
    "submitmethod",
    "debug",
    "debuglevel",
    "verbose",
    "allowversionmismatch",
    "csdversion",
)
_CONFLICTS = (
    *(("load_save", other) for other in ("dorecovery", "dorescuefrom", "rescuefile")),
    ("rescuefile", "dorescuefrom"),
)
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def _read(name: str, value: object, earlier: tuple[str, ...]) -> object:
    kind, text = Options.__annotations__[name], str(value)
    if kind == tuple[str, ...]:
        return (*earlier, *map(str, value if isinstance(value, list | tuple) else [value]))
    if kind in (bool, bool | None):
        if text.lower() not in _TRUTHS:
            raise MinicondorError(f"{name} must be true or false (1 or 0), not {text!r}")
        return _TRUTHS[text.lower()]
    if kind in (int, int | None):
        signed = name == "priority"
        digits = text.removeprefix("-") if signed else text
        if not digits.isdecimal() or len(digits) > 9:
            wanted = "a whole number" if signed else "a whole number, 0 or more"
            raise MinicondorError(f"{name} must be {wanted}, not {text!r}")
        return int(text)
    return text
