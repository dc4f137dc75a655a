"""The flags that subcommands share: which pool, and which settings."""

from minicondor.config.pool_folder import PoolFolder
from minicondor.errors import MinicondorError
from minicondor.tools.cli import Arguments, Flag, UsageError

DIR = Flag("d|ir", "the pool's folder; by default $MINICONDOR_POOL, or else your own", "FOLDER")
SET = Flag("s|et", "set a knob, for this start and later ones", "KNOB=VALUE")
PORT = Flag("p|ort", "listen on this port; by default on any that is free", "PORT")


def chosen_pool(args: Arguments) -> PoolFolder:
    folder = args.value("dir")
    return PoolFolder(folder) if folder else PoolFolder.locate()


def existing_pool(args: Arguments) -> PoolFolder:
    pool = chosen_pool(args)
    if not pool.run.is_dir():
        raise MinicondorError(f"there is no pool in {pool.path}\n{pool.how_to_start()}")
    return pool


def port_of(args: Arguments) -> int:
    if (port := args.integer("port", minimum=0) or 0) > 65535:
        raise UsageError(f"--port needs a number of at most 65535, not {port}")
    return port


def expect_no_words(args: Arguments) -> None:
    if args.words:
        word = args.words[0]
        args.expect_no_words(f"did you mean {'--set' if '=' in word else '--dir'} {word}?")


def chosen_settings(args: Arguments) -> dict[str, str]:
    settings = {}
    for text in args.values("set"):
        name, equals, value = text.partition("=")
        if not equals:
            raise UsageError(f"--set needs KNOB=VALUE, such as NUM_CPUS=4, not {text!r}")
        settings[name.strip()] = value
    return settings
