"""mc_token_list: show the public part of each token in a folder."""

import json
import time
from pathlib import Path

from minicondor.config import load_config
from minicondor.errors import MinicondorError
from minicondor.security.private_files import check_private
from minicondor.security.token_files import parse_tokens, token_files, users_folder
from minicondor.tools.cli import Arguments, Command, Flag, warn

COMMAND = Command(
    "mc_token_list",
    summary="List your tokens, without their secrets.",
    flags=[Flag("dir", "list this folder, not your own", "FOLDER")],
    unsupported="debug",
)


@COMMAND.main
def main(args: Arguments) -> None:
    args.expect_no_words("did you mean -dir?")
    folder = Path(args.value("dir") or users_folder(load_config()))
    if "dir" in args:
        next(folder.iterdir(), None)  # raises if it cannot be listed
    for path in filter(Path.is_file, token_files(folder)):
        try:
            held = [token.claims for token in parse_tokens(path.read_bytes())]
            if held:
                check_private(path, path.stat())
        except OSError as error:
            warn(str(error))
            continue
        except MinicondorError as error:
            warn(f"this token will not be used, because {error}")
        if not held:
            warn(f"{path} holds no token")
        for claims in held:
            header = _compact({"alg": claims.algorithm, "kid": claims.key_name})
            print(f"Header: {header} Payload: {_compact(claims.payload)} File: {path}")
            if claims.expired(time.time()):
                warn(f"the token in {path} has expired")


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
