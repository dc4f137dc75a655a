#!/usr/bin/env python3
import hashlib
import shutil
from pathlib import Path
from urllib.parse import urlsplit

from minicondor.plugins import Plugin


def checksum(path):
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Checked(Plugin):
    schemes = ("checked",)

    def download(self, url, path):
        stored = urlsplit(url).path
        wanted = Path(f"{stored}.sha256").read_text().split()[0]
        shutil.copy(stored, path)
        if checksum(path) != wanted:
            path.unlink()
            raise ValueError(f"{stored} does not have its checksum")

    def upload(self, path, url):
        stored = Path(urlsplit(url).path)
        shutil.copy(path, stored)
        Path(f"{stored}.sha256").write_text(f"{checksum(path)}  {stored.name}\n")


Checked().main()
