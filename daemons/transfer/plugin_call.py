"""One call of a plugin: the files that it reads and writes, and the verdict on what it did."""

import contextlib
import errno
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from minicondor.classad import ClassAd, ClassAdException, ParserType, parseAds
from minicondor.files.errors import TransferError
from minicondor.files.plan import scheme_of
from minicondor.model.safe_open import safe_open_nonblocking
from minicondor.wire.runs import Exited

from .plugins import Folders, PluginInfo
from .transfer_stats import FileStats

TIMED_OUT, NOT_STARTED = 62, -1003
"""Hold subcodes, as in HTCondor. Otherwise it is a signal, or 256 times an exit status."""
_PADDING = " " * 19264
"""Room for a result even if the plugin fills the disk."""
_LAST_WORDS = 600
_SECRETS_IN_URL = re.compile(r"(?<=://)[^/@\s]*@|(?<=\S)\?[^\s'\"]*=[^\s'\"]*")


class TransferRequest(NamedTuple):
    url: str
    path: str
    is_folder: bool = False

    @property
    def scheme(self) -> str:
        return scheme_of(self.url) or ""


class PluginCall:
    """Every method but `arguments` blocks."""

    def __init__(
        self, plugin: PluginInfo, errands: Sequence[TransferRequest], folder: str, *, upload: bool
    ):
        self._plugin = plugin
        self._errands = errands
        self._folder = folder
        self._upload = upload
        self._infile, self._outfile, self.log = (
            f"{folder}/.{plugin.name}.{ending}" for ending in ("in", "out", "log")
        )

    def arguments(self) -> list[str]:
        if self._plugin.protocol == 1:
            url, path, _ = self._errands[0]
            return [path, url] if self._upload else [url, path]
        return ["-infile", self._infile, "-outfile", self._outfile] + ["-upload"] * self._upload

    def prepare(self, job: ClassAd) -> None:
        self.clear()  # a result that was already there must not count
        for path, text in ((self._infile, "".join(self._requests(job))), (self._outfile, _PADDING)):
            with open(path, "x", errors="surrogateescape") as file:
                file.write(text)
        if not self._upload:
            for errand in self._errands:
                os.makedirs(os.path.dirname(errand.path), exist_ok=True)

    def clear(self) -> None:
        for path in (self._infile, self._outfile, self.log):
            with contextlib.suppress(OSError):
                os.unlink(path)

    def verdict(self, exited: Exited | None, seconds: float) -> list[FileStats]:
        """What was moved. Raises FileProblem unless everything was, by every account."""
        results = {_key(ad): ad for ad in self._results()}
        last_words = self._last_words()
        self.clear()
        subcode, fate = _fate(exited, seconds)
        for ad in results.values():
            if not ad.boolean("TransferSuccess", True):
                why = ad.text("TransferError") or last_words or "it gave no reason"
                what = ad.text("TransferUrl") or ad.text("TransferFileName", "")
                raise self.problem(subcode or 1, f"{why} ( URL file = {what} )")
        if subcode:
            raise self.problem(subcode, f"it {fate}: {last_words}" if last_words else f"it {fate}")
        records = []
        for errand in self._errands:
            result = self._result_for(errand, results)
            if result is None and not (errand.is_folder and results):
                why = f"it reported no result for {errand.url}"
                raise self.problem(1, f"{why}: {last_words}" if last_words else why)
            if not (self._upload or os.path.exists(errand.path)):
                why = f"it claimed success but made no file of {errand.url}"
                raise self.problem(errno.ENOENT, why)
            if result is not None and (
                self._plugin.folders is Folders.WHOLE or not errand.is_folder
            ):
                records.append(self._record(errand, result, seconds / len(self._errands)))
        return records

    def problem(self, subcode: int, why: str) -> TransferError:
        """A hold reason is public, and URLs carry passwords and signatures."""
        return TransferError(subcode, f"{self._plugin.name} failed: {redact_urls(why)}")

    def _requests(self, job: ClassAd) -> Iterator[str]:
        schemes = dict.fromkeys(errand.scheme for errand in self._errands)
        wanted = ["PluginData", *(f"{scheme}_PluginData" for scheme in schemes)]
        data = {name: job.lookup(name) for name in wanted if name in job}
        if self._plugin.protocol >= 4:
            yield from (repr(ClassAd({name: value})) for name, value in data.items())
            data = {}
        for errand in self._errands:
            own = {n: data[n] for n in ("PluginData", f"{errand.scheme}_PluginData") if n in data}
            yield repr(ClassAd({"Url": errand.url, "LocalFileName": errand.path, **own}))

    def _results(self) -> Iterator[ClassAd]:
        """As many as can be read: a plugin that dies may leave half an ad."""
        if self._plugin.protocol == 1:
            yield ClassAd({"TransferUrl": self._errands[0].url, "TransferSuccess": True})
            return
        with (
            contextlib.suppress(OSError, ClassAdException),
            open(self._outfile, errors="surrogateescape", opener=safe_open_nonblocking) as file,
        ):
            text = file.read().strip(" \0\n")
            yield from parseAds(text, ParserType.New if text[:1] == "[" else ParserType.Old)

    def _result_for(
        self, errand: TransferRequest, results: dict[object, ClassAd]
    ) -> ClassAd | None:
        keys = _resource(errand.url), errand.path, os.path.basename(errand.path), ""
        found = (results[key, True] for key in keys if (key, True) in results)
        return next(found, None)

    def _record(self, errand: TransferRequest, result: ClassAd, fair_share: float) -> FileStats:
        size = result.integer("TransferTotalBytes")
        if size is None:
            size = os.path.getsize(errand.path) if os.path.isfile(errand.path) else 0
        seconds = result.real("TransferEndTime", 0) - result.real("TransferStartTime", 0)
        name = os.path.relpath(errand.path, self._folder)
        return FileStats(seconds if 0 < seconds < 1e8 else fair_share, size, name, errand.scheme)

    def _last_words(self) -> str:
        with (
            contextlib.suppress(OSError),
            open(self.log, "rb", opener=safe_open_nonblocking) as file,
        ):
            file.seek(max(0, os.fstat(file.fileno()).st_size - _LAST_WORDS))
            return file.read().decode(errors="replace").strip().rpartition("\n")[2].strip()
        return ""


def redact_urls(text: str) -> str:
    return _SECRETS_IN_URL.sub("", text)


def _key(result: ClassAd) -> object:
    url = result.text("TransferUrl")
    name = _resource(url) if url else result.text("TransferFileName", "")
    return name, result.boolean("TransferSuccess")


def _resource(url: str) -> str:
    """Plugins report a URL with another scheme, or without its secrets."""
    return "//" + redact_urls(url).partition("://")[2].partition("?")[0].rstrip("/")


def _fate(exited: Exited | None, seconds: float) -> tuple[int, str]:
    if exited is None:
        return TIMED_OUT, f"was stopped after {seconds:.0f} s (MAX_FILE_TRANSFER_PLUGIN_LIFETIME)"
    if exited.signal:
        return exited.signal, f"died of signal {exited.signal}"
    return 256 * (exited.code or 0), f"exited with status {exited.code}"
