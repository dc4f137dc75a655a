"""HTCondor's multi-file plugin protocol, from the plugin's side."""

import argparse
import contextlib
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from minicondor.classad import ClassAd, ClassAdException, ParserType, parseAds
from minicondor.errors import MinicondorError
from minicondor.model.url_schemes import scheme_of


class Plugin:
    """Name your `schemes`, write `download` or `upload` or both, and call `main`.

    To fail a file, raise any exception. Its text becomes the job's hold reason.
    """

    schemes: ClassVar[Sequence[str]]
    takes_folders: ClassVar[bool] = False
    """Whether `upload` is given a folder as one item, rather than each file in it."""

    def download(self, url: str, path: Path) -> None:
        raise MinicondorError("this plugin cannot download")

    def upload(self, path: Path, url: str) -> None:
        raise MinicondorError("this plugin cannot upload")

    def make_folder(self, url: str) -> None:
        """Called for each folder before its files are uploaded, unless `takes_folders`."""

    def main(self, argv: Sequence[str] | None = None) -> None:
        """Do what the command line asks, and exit."""
        parser = argparse.ArgumentParser(description=f"Transfers {', '.join(self.schemes)} URLs.")
        parser.add_argument("-classad", action="store_true", help="describe this plugin")
        parser.add_argument("-infile", type=Path, help="ads with a Url and a LocalFileName each")
        parser.add_argument("-outfile", type=Path, help="where to write an ad for each file")
        parser.add_argument("-upload", action="store_true", help="send the files to their URLs")
        options = parser.parse_args(argv)
        if options.classad:
            print(self._description().printOld(), end="")
            sys.exit(0)
        if not (options.infile and options.outfile):
            parser.error("give either -classad, or -infile and -outfile")
        try:
            all_succeeded = self._transfer_all(options.infile, options.outfile, options.upload)
        except (OSError, ClassAdException) as error:
            sys.exit(f"{parser.prog}: {error}")
        sys.exit(0 if all_succeeded else 1)

    def _description(self) -> ClassAd:
        return ClassAd(
            {
                "PluginType": "FileTransfer",
                "PluginVersion": "1",
                "SupportedMethods": ",".join(self.schemes),
                "MultipleFileSupport": True,
                "TransfersFolders": self.takes_folders,
            }
        )

    def _transfer_all(self, infile: Path, outfile: Path, upload: bool) -> bool:
        all_succeeded = True
        requests = parseAds(infile.read_text(errors="surrogateescape"), ParserType.New)
        with outfile.open("w", errors="surrogateescape") as results:
            for request in requests:
                if (url := request.text("Url")) and (path := request.text("LocalFileName")):
                    result = self._transfer(url, Path(path), upload)
                    print(repr(result), file=results, flush=True)
                    all_succeeded &= result["TransferSuccess"]
        return all_succeeded

    def _transfer(self, url: str, path: Path, upload: bool) -> ClassAd:
        result = ClassAd(
            {
                "TransferUrl": url,
                "TransferFileName": path.name,
                "TransferProtocol": scheme_of(url) or "",
                "TransferType": "upload" if upload else "download",
                "TransferStartTime": time.time(),
            }
        )
        try:
            result.update(TransferTotalBytes=self._move(url, path, upload), TransferSuccess=True)
        except Exception as error:
            result.update(TransferError=str(error) or repr(error), TransferSuccess=False)
            if not upload:
                with contextlib.suppress(OSError):
                    path.unlink()
        result["TransferEndTime"] = time.time()
        return result

    def _move(self, url: str, path: Path, upload: bool) -> int:
        if not upload:
            before = _size(path) if path.is_dir() else 0
            self.download(url, path)
            return max(0, _size(path) - before)
        if path.is_dir() and not self.takes_folders:
            self.make_folder(url)
            return 0
        self.upload(path, url)
        return _size(path)


def _size(path: Path) -> int:
    if path.is_dir():
        return sum(each.stat().st_size for each in path.rglob("*") if each.is_file())
    return path.stat().st_size
