"""The command line of HTCondor's `condor_dagman`, which workflow systems write and wrap."""

from collections.abc import Sequence

from minicondor.dag.options import Options
from minicondor.errors import MinicondorError

MODULE = "minicondor.daemons.dagman"
_WITH_VALUE = (
    *("dag", "maxidle", "maxjobs", "maxpre", "maxpost", "maxhold", "priority", "autorescue"),
    *("dorescuefrom", "rescuefile", "load_save", "outfile_dir", "lockfile", "batch_name"),
    *("notification", "include_env", "insert_env", "config", "state_dir", "start_at", "var"),
)
_SWITCHES = ("usedagdir", "force", "import_env", "update_submit", "dorecovery", "do_recurse")
_OPPOSITES = {
    "alwaysrunpost": "dontalwaysrunpost",
    "suppress_notification": "dont_suppress_notification",
}
# These concern HTCondor's own program, or are what this one always does.
_IGNORED_WITH_VALUE = ("p", "l", "csdversion", "dagman", "submitmethod", "debug")
_IGNORED = ("f", "v", "verbose", "allowversionmismatch", "no_recurse")


def read_arguments(arguments: Sequence[str]) -> Options:
    """Of a DAGMan job, whether it runs `python -m` or `condor_dagman`."""
    if MODULE in arguments:
        return Options.from_words(arguments[arguments.index(MODULE) + 1 :])
    given: list[tuple[str, object]] = []
    words = iter(arguments)
    for word in words:
        flag = word.lower().lstrip("-").replace("-", "_")
        if not word.startswith("-"):
            given.append(("dag", word))
        elif flag in (*_WITH_VALUE, *_IGNORED_WITH_VALUE):
            if (value := next(words, None)) is None:
                raise MinicondorError(f"{word} needs a value")
            given += [(flag, value)] * (flag in _WITH_VALUE)
        elif flag in (*_SWITCHES, *_OPPOSITES, *_OPPOSITES.values(), "dorecov"):
            given.append((flag, True))
        elif flag not in _IGNORED:
            raise MinicondorError(f"minicondor's DAGMan has no {word}; submit the DAG without it")
    if not (options := Options.of(given)).dag:
        raise MinicondorError("the arguments of condor_dagman name no -Dag")
    return options


def python_arguments(options: Options) -> list[str]:
    # -P, so that a `random.py` beside the DAG is not taken for Python's own.
    return ["-P", "-m", MODULE, *options.words()]


def condor_dagman_arguments(options: Options) -> list[str]:
    words = ["-p", "0", "-f", "-l", "."]
    for name, value in options._asdict().items():
        if name != "dag" and value == options._field_defaults[name]:
            continue
        if name in _WITH_VALUE:
            for each in value if isinstance(value, tuple) else [value]:
                words += [f"-{name}", str(int(each) if isinstance(each, bool) else each)]
        elif name in (*_SWITCHES, *_OPPOSITES):
            words.append(f"-{name if value else _OPPOSITES[name]}")
    return words
