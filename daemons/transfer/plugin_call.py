"""One call of a plugin: the files that it reads and writes, and the check of its results."""

import contextlib
import os
import re
import signal
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from minicondor.classad import ClassAd, ClassAdException, ParserType, parseAds
from minicondor.files.errors import TransferError
from minicondor.model.jobs import TransferSubcode
from minicondor.model.safe_open import safe_open_nonblocking
from minicondor.model.url_schemes import scheme_of
from minicondor.wire.runs import Exited

from .plugins import Folders, PluginInfo
from .transfer_stats import FileStats

TIMED_OUT = 62
"""A hold subcode, as in HTCondor. Others are a signal, or 256 times an exit status."""
_PADDING = " " * 19264
"""Room for a result even if the plugin fills the disk."""
_LOG_TAIL_BYTES = 600
_SECRETS_IN_URL = re.compile(r"(?<=://)[^/@\s]*@|(?<=\S)\?[^\s'\"]*=[^\s'\"]*")


class TransferRequest(NamedTuple):
    url: str
    path: str
    is_folder: bool = False

    @property
    def scheme(self) -> str:
        return scheme_of(self.url) or ""


class PluginCall:
    """`prepare`, `clear` and `check_results` block."""

    def __init__(
        self, plugin: PluginInfo, requests: Sequence[TransferRequest], folder: str, *, upload: bool
    ):
        self._plugin = plugin
        self._requests = requests
        self._folder = folder
        self._upload = upload
        self.warning = ""
        self.results: list[ClassAd] = []
        """As the plugin wrote them, once they have been checked."""
        self._infile, self._outfile, self.log = (
            f"{folder}/.{plugin.name}.{ending}" for ending in ("in", "out", "log")
        )

    def arguments(self) -> list[str]:
        if self._plugin.protocol == 1:
            url, path, _ = self._requests[0]
            return [path, url] if self._upload else [url, path]
        return ["-infile", self._infile, "-outfile", self._outfile] + ["-upload"] * self._upload

    def prepare(self, job: ClassAd) -> None:
        self.clear()  # a result that was already there must not count
        for path, text in (
            (self._infile, "".join(self._request_ads(job))),
            (self._outfile, _PADDING),
        ):
            with open(path, "x", errors="surrogateescape") as file:
                file.write(text)
        if not self._upload:
            for request in self._requests:
                os.makedirs(os.path.dirname(request.path), exist_ok=True)

    def clear(self) -> None:
        for path in (self._infile, self._outfile, self.log):
            with contextlib.suppress(OSError):
                os.unlink(path)

    def check_results(self, exited: Exited | None, seconds: float) -> list[FileStats]:
        """What was moved. Raises TransferError unless exit status, results and files all agree."""
        self.results = list(self._results())
        results = {_key(ad): ad for ad in self.results}
        last_line = self._last_log_line()
        self.clear()
        subcode, how = _exit_description(exited, seconds)
        for ad in results.values():
            if not ad.boolean("TransferSuccess", True):
                why = ad.text("TransferError") or last_line or "it gave no reason"
                what = ad.text("TransferUrl") or ad.text("TransferFileName", "")
                raise self.problem(subcode or 1, f"{why} ( URL file = {what} )")
        if subcode:
            raise self.problem(subcode, f"it {how}: {last_line}" if last_line else f"it {how}")
        records = []
        for request in self._requests:
            result = self._result_for(request, results)
            if result is None and not (request.is_folder and results):
                why = f"it reported no result for {request.url}"
                why += f": {last_line}" if last_line else ""
                raise self.problem(TransferSubcode.PLUGIN_NO_RESULT, why)
            if not (self._upload or os.path.exists(request.path)):
                # Some plugins unpack what they fetch, or name it otherwise.
                why = f"{self._plugin.name} claimed success but made no file of {request.url}"
                self.warning = self.warning or redact_urls(why)
            if result is not None and (
                self._plugin.folders is Folders.WHOLE or not request.is_folder
            ):
                records.append(self._record(request, result, seconds / len(self._requests)))
        return records

    def invocation(self, exited: Exited | None, seconds: float) -> dict[str, object]:
        by_signal = exited is None or exited.code is None
        number = signal.SIGKILL if exited is None else exited.signal or exited.code or 0
        return {
            "PluginBasename": self._plugin.name,
            "Schemes": ",".join(sorted({request.scheme for request in self._requests})),
            "DurationInSeconds": round(seconds, 3),
            "ExitBySignal": by_signal,
            "ExitSignal" if by_signal else "ExitCode": int(number),
        }

    def problem(self, subcode: int, why: str) -> TransferError:
        """A hold reason is public, and URLs carry passwords and signatures."""
        return TransferError(subcode, f"{self._plugin.name} failed: {redact_urls(why)}")

    def _request_ads(self, job: ClassAd) -> Iterator[str]:
        schemes = dict.fromkeys(request.scheme for request in self._requests)
        wanted = ["PluginData", *(f"{scheme}_PluginData" for scheme in schemes)]
        data = {name: job.lookup(name) for name in wanted if name in job}
        if self._plugin.protocol >= 4:
            for name, value in data.items():
                scheme = name.rpartition("_")[0]
                yield repr(ClassAd({name: value} | ({"Protocol": scheme} if scheme else {})))
            data = {}
        for request in self._requests:
            own = {n: data[n] for n in ("PluginData", f"{request.scheme}_PluginData") if n in data}
            yield repr(ClassAd({"Url": request.url, "LocalFileName": request.path, **own}))

    def _results(self) -> Iterator[ClassAd]:
        """As many as can be read: a plugin that dies may leave half an ad."""
        if self._plugin.protocol == 1:
            yield ClassAd({"TransferUrl": self._requests[0].url, "TransferSuccess": True})
            return
        with (
            contextlib.suppress(OSError, ClassAdException),
            open(self._outfile, errors="surrogateescape", opener=safe_open_nonblocking) as file,
        ):
            text = file.read().strip(" \0\n")
            yield from parseAds(text, ParserType.New if text[:1] == "[" else ParserType.Old)

    def _result_for(
        self, request: TransferRequest, results: dict[object, ClassAd]
    ) -> ClassAd | None:
        keys = _resource(request.url), request.path, os.path.basename(request.path), ""
        found = (results[key, True] for key in keys if (key, True) in results)
        return next(found, None)

    def _record(
        self, request: TransferRequest, result: ClassAd, average_seconds: float
    ) -> FileStats:
        size = result.integer("TransferTotalBytes")
        if size is None:
            size = os.path.getsize(request.path) if os.path.isfile(request.path) else 0
        seconds = result.real("TransferEndTime", 0) - result.real("TransferStartTime", 0)
        name = os.path.relpath(request.path, self._folder)
        return FileStats(
            seconds if 0 < seconds < 1e8 else average_seconds, size, name, request.scheme
        )

    def _last_log_line(self) -> str:
        with (
            contextlib.suppress(OSError),
            open(self.log, "rb", opener=safe_open_nonblocking) as file,
        ):
            file.seek(max(0, os.fstat(file.fileno()).st_size - _LOG_TAIL_BYTES))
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


def _exit_description(exited: Exited | None, seconds: float) -> tuple[int, str]:
    if exited is None:
        return TIMED_OUT, f"was stopped after {seconds:.0f} s (MAX_FILE_TRANSFER_PLUGIN_LIFETIME)"
    if exited.signal:
        return exited.signal, f"died of signal {exited.signal}"
    return 256 * (exited.code or 0), f"exited with status {exited.code}"
