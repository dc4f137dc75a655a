"""A transfer plugin, called as the starter calls it."""

import hashlib
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

from minicondor.classad import ClassAd, ClassAdException, ParserType, parseAds

from ..attempt import Attempt, CheckFailed, expect

PLUGIN = "checked_plugin.py"
_CONTENT = bytes(range(256)) * 300 + b"\r\n"


class _Case:
    """A folder with a store and a sandbox. It is kept, so that the student can run it again."""

    def __init__(self, attempt: Attempt, name: str) -> None:
        self._attempt = attempt
        self.folder = attempt.keep_folder(name)
        self.store, self.sandbox = self.folder / "store", self.folder / "sandbox"
        self.store.mkdir()
        self.sandbox.mkdir()

    def put(self, name: str, content: bytes, checksum_of: bytes | None) -> None:
        (self.store / name).write_bytes(content)
        if checksum_of is not None:
            (self.store / f"{name}.sha256").write_text(_checksum_line(name, checksum_of))

    def transfer(self, *names: str, upload: bool = False) -> list[ClassAd]:
        requests = (
            ClassAd(
                {
                    "Url": f"checked://{quote(str(self.store / n))}",
                    "LocalFileName": str(self.sandbox / n),
                }
            )
            for n in names
        )
        (self.folder / "in").write_text("\n".join(map(repr, requests)))
        flags = ["-infile", str(self.folder / "in"), "-outfile", str(self.folder / "out")]
        printed = _run(self._attempt, *flags, *(["-upload"] if upload else []))
        try:
            results = list(parseAds((self.folder / "out").read_text(errors="replace")))
        except (OSError, ClassAdException):
            results = []
        expect(len(results) == len(names), f"It did not report on each file. It printed: {printed}")
        return results


def _checksum_line(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}\n"


def _run(attempt: Attempt, *flags: str) -> str:
    attempt.command = shlex.join([sys.executable, PLUGIN, *flags])
    command = [sys.executable, str(attempt.file(PLUGIN)), *flags]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    return (done.stdout + done.stderr)[-2000:]


def _expect_success(result: ClassAd) -> None:
    expect(result.boolean("TransferSuccess"), f"It failed: {result.text('TransferError')}")


def _expect_content(path: Path, content: bytes) -> None:
    expect(path.is_file(), f"It reported success, but there is no {path}.")
    expect(path.read_bytes() == content, f"{path} does not hold the right bytes.")


def names_its_scheme(attempt: Attempt) -> None:
    """It tells the starter that it moves checked:// URLs."""
    printed = _run(attempt, "-classad")
    try:
        schemes = [ad.text("SupportedMethods") for ad in parseAds(printed, ParserType.Old)]
    except ClassAdException:
        raise CheckFailed(f"`-classad` printed no ad, but: {printed}") from None
    expect(schemes == ["checked"], f'SupportedMethods should be "checked". It printed: {printed}')


def downloads(attempt: Attempt) -> None:
    """A file whose checksum is right arrives whole, also with a blank in its name."""
    case, names = _Case(attempt, "downloads"), ("scan.dat", "first light.dat")
    for name in names:
        case.put(name, _CONTENT, _CONTENT)
    for name, result in zip(names, case.transfer(*names), strict=True):
        _expect_success(result)
        _expect_content(case.sandbox / name, _CONTENT)


def refuses_damage(attempt: Attempt) -> None:
    """A damaged file fails with the word "checksum", and leaves nothing in the sandbox."""
    case = _Case(attempt, "refuses-damage")
    case.put("scan.dat", _CONTENT[:-1] + b"!", _CONTENT)
    (result,) = case.transfer("scan.dat")
    expect(
        not result.boolean("TransferSuccess"), "The last byte is wrong, yet it reported success."
    )
    error = result.text("TransferError", "")
    expect("checksum" in error.lower(), f"The hold reason would not name the cause: {error}")
    expect(not any(case.sandbox.iterdir()), "It failed, but left the damaged file in the sandbox.")


def needs_a_checksum(attempt: Attempt) -> None:
    """A file with no checksum beside it fails, and the next file still arrives."""
    case = _Case(attempt, "needs-a-checksum")
    case.put("bare.dat", _CONTENT, None)
    case.put("good.dat", _CONTENT, _CONTENT)
    bare, good = case.transfer("bare.dat", "good.dat")
    expect(not bare.boolean("TransferSuccess"), "There is no bare.dat.sha256, yet it succeeded.")
    expect(not (case.sandbox / "bare.dat").exists(), "It left the unchecked file in the sandbox.")
    _expect_success(good)


def uploads(attempt: Attempt) -> None:
    """An upload stores the file, and its checksum as sha256sum would write it."""
    case = _Case(attempt, "uploads")
    (case.sandbox / "result.dat").write_bytes(_CONTENT)
    _expect_success(case.transfer("result.dat", upload=True)[0])
    _expect_content(case.store / "result.dat", _CONTENT)
    line = _checksum_line("result.dat", _CONTENT)
    _expect_content(case.store / "result.dat.sha256", line.encode())


CHECKS = names_its_scheme, downloads, refuses_damage, needs_a_checksum, uploads
