#!/usr/bin/env python3
"""A transfer plugin for files inside zip archives: zip:///data/nights.zip/first/scan.txt"""

import shutil
import zipfile

from minicondor.plugins import Plugin


class ZipPlugin(Plugin):
    schemes = ("zip",)

    def download(self, url, path):
        archive, _, member = url.removeprefix("zip://").partition(".zip/")
        with zipfile.ZipFile(f"{archive}.zip") as files, path.open("wb") as target:
            shutil.copyfileobj(files.open(member), target)


ZipPlugin().main()
