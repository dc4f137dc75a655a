import itertools

import pytest

from minicondor.config.loader import config_from_text
from minicondor.submit import Description


class Desk:
    """A folder that is not the current one, with a script in it, to submit from."""

    def __init__(self, folder):
        self.folder = folder
        self.warnings = []
        self.environ = {"PATH": "/usr/bin:/bin", "COLOUR": "red"}
        self.write("job.sh", "#!/bin/sh\n")

    def write(self, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def description(self, config="", **options):
        return Description(
            config_from_text(config),
            folder=self.folder,
            environ=self.environ,
            warn=self.warnings.append,
            **options,
        )

    def jobs_of(self, description, queue=None):
        clusters = description.clusters(itertools.count(1).__next__, queue)
        return [proc.chained_to(cluster.ad) for cluster in clusters for proc in cluster.procs]

    def submit_file(self, content, config=""):
        self.write("job.sub", content)
        description = self.description(config)
        description.read_file("job.sub")
        return self.jobs_of(description)

    def submit(self, lines, queue="queue", config=""):
        return self.submit_file(f"executable = job.sh\n{lines}\n{queue}\n", config)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)
