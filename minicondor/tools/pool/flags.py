"""Which pool a subcommand means."""

from minicondor.config.pool_folder import PoolFolder
from minicondor.errors import MinicondorError
from minicondor.tools.cli import Arguments, Flag, UsageError

DIR = Flag("d|ir", "the pool's folder; by default $MINICONDOR_POOL, or else your own", "FOLDER")


def chosen_pool(args: Arguments) -> PoolFolder:
    folder = args.value("dir")
    return PoolFolder(folder) if folder else PoolFolder.locate()


def existing_pool(args: Arguments) -> PoolFolder:
    pool = chosen_pool(args)
    if not pool.run.is_dir():
        raise MinicondorError(f"there is no pool in {pool.path}\n{pool.how_to_start()}")
    return pool


def expect_no_words(args: Arguments) -> None:
    if args.words:
        word = args.words[0]
        hint = f"--set {word}" if "=" in word else f"--dir {word}"
        raise UsageError(f"unexpected word {word!r}; did you mean {hint}?")
