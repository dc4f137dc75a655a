"""What a job's ad says about its files. Both ends of a transfer read it the same way."""

import os
import re
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from minicondor.classad import ClassAd
from minicondor.model.jobs import Universe, id_of
from minicondor.model.url_schemes import scheme_of
from minicondor.words import split_list

STDOUT, STDERR = "_condor_stdout", "_condor_stderr"
CREDENTIALS = ".condor_creds"
S3_CREDENTIALS = {
    "EC2AccessKeyId": "s3.access_key_id",
    "EC2SecretAccessKey": "s3.secret_access_key",
    "EC2SessionToken": "s3.session_token",
}
CREDENTIAL_FILES = S3_CREDENTIALS | {"ScitokensFile": "scitokens.use"}
"""The owner's files that go to `CREDENTIALS`, by the attribute that names each."""

_REMAP = re.compile(r"((?:\\.|[^=;\\])+)=((?:\\.|[^;\\])*)", re.DOTALL)
_ESCAPE = re.compile(r"\\([;=\\])")
_NOT_PLAIN_IN_URLS = str.maketrans({"%": "%25", "?": "%3F", "#": "%23"})


class TransferItem(NamedTuple):
    """Something to send: a path or a URL, and the relative name under which it arrives.

    A folder with the empty name arrives as its content.
    """

    source: str
    name: str


class Target(NamedTuple):
    """Where a file goes: a path or URL that the user wrote, and any names below it."""

    named: str
    below: str = ""

    @property
    def path(self) -> str:
        return f"{self.named}/{self.below}" if self.below else self.named

    @property
    def url(self) -> str | None:
        if not scheme_of(self.named):
            return None
        if not self.below:
            return self.named
        base, mark, query = self.named.partition("?")
        return f"{base.removesuffix('/')}/{self.below.translate(_NOT_PLAIN_IN_URLS)}{mark}{query}"


def is_safe(name: str) -> bool:
    """Whether the name stays inside whatever folder it is joined to."""
    return "\0" not in name and {"", ".", ".."}.isdisjoint(name.split("/"))


class TransferPlan:
    def __init__(self, job: ClassAd) -> None:
        self._read(job)

    def update(self, changes: ClassAd) -> None:
        (job := self.job).update(changes)
        vars(self).clear()  # the cached properties
        self._read(job)

    def _read(self, job: ClassAd) -> None:
        self.job = job
        self.home = job.text("Iwd", "/")
        self.spooled = "StageInFinish" in job
        self.when = job.text("WhenToTransferOutput", "ON_EXIT").upper()
        self.checkpoint_code = job.integer("SuccessCheckpointExitCode")
        self.keeps_checkpoints = self.when == "ON_EXIT_OR_EVICT" or self.checkpoint_code is not None

    @property
    def checkpoints_streams(self) -> bool:
        """Whether stdout and stderr go on in the next run, rather than starting afresh."""
        erased = self.job.boolean("EraseOutputAndErrorOnRestart", True)
        return self.checkpoint_code is not None or (self.keeps_checkpoints and not erased)

    @property
    def has_saved_checkpoint(self) -> bool:
        """One that was transferred. A job that ran in its own folder has its checkpoint there."""
        return "CheckpointNumber" in self.job and self.job.boolean("CheckpointInSpool", True)

    def transfers_to(self, slot: ClassAd) -> bool:
        """Whether the job runs in a sandbox there, rather than in its own folder."""
        mode = self.job.text("ShouldTransferFiles", "NO").upper()
        if self.job.integer("JobUniverse") in (Universe.LOCAL, Universe.SCHEDULER):
            return False
        if mode != "IF_NEEDED" or self.spooled:
            return mode == "YES" or self.spooled
        domains = {ad.text("FileSystemDomain", "").lower() for ad in (self.job, slot)}
        if "DockerImage" in self.job or self.job.boolean("WantDockerImage"):
            return True
        elsewhere = self._destination or self.checkpoint_destination
        return len(domains) > 1 or bool(self.downloads or elsewhere) or self.has_uploads

    # Inputs

    @cached_property
    def executable(self) -> TransferItem | None:
        return self._single("Cmd", "TransferExecutable")

    @cached_property
    def stdin(self) -> TransferItem | None:
        return self._single("In", "TransferIn")

    @cached_property
    def jars(self) -> list[TransferItem]:
        return self._listed("JarFiles") or []

    @cached_property
    def proxy(self) -> TransferItem | None:
        path = self.job.text("x509userproxy")
        return _item(path) if path else None

    @cached_property
    def plugins(self) -> dict[str, TransferItem]:
        """The plugins that the job brings, by scheme."""
        entries = (each.partition("=") for each in self.job.text("TransferPlugins", "").split(";"))
        return {
            scheme: _item(path.strip())
            for schemes, _, path in entries
            for scheme in split_list(schemes.lower())
            if path.strip()
        }

    @cached_property
    def inputs(self) -> list[TransferItem]:
        """What comes from the access point. Of two with one name, the later stays."""
        return [item for item in self._all_inputs if not scheme_of(item.source)]

    @cached_property
    def downloads(self) -> list[TransferItem]:
        return [item for item in self._all_inputs if scheme_of(item.source)]

    @cached_property
    def listed_inputs(self) -> list[TransferItem]:
        return [*(self._listed("TransferInput") or []), *(self._listed("PublicInputFiles") or [])]

    @cached_property
    def public_inputs(self) -> list[TransferItem]:
        """Those of `inputs` that may come over HTTP, after the others and in any order."""
        listed = self._listed("PublicInputFiles")
        if not listed or self.spooled:
            return []
        names = Counter(item.name for item in self._all_inputs)
        return [
            item
            for item in dict.fromkeys(listed)
            if is_safe(item.name) and names[item.name] == 1
            if not scheme_of(item.source) and item not in self._implied_inputs
        ]

    @cached_property
    def _all_inputs(self) -> list[TransferItem]:
        return list(dict.fromkeys([*self.listed_inputs, *self._implied_inputs]))

    @cached_property
    def _implied_inputs(self) -> list[TransferItem]:
        keys = [
            TransferItem(path, f"{CREDENTIALS}/{name}")
            for attribute, name in CREDENTIAL_FILES.items()
            if (path := self.job.text(attribute))
        ]
        items = [
            *self.jars,
            self.proxy,
            *keys,
            *self.plugins.values(),
            self.stdin,
            self.executable,
        ]
        return list(filter(None, items))

    # Outputs

    @cached_property
    def outputs(self) -> list[TransferItem] | None:
        """None stands for every new or changed file at the top of the sandbox."""
        return self._listed("TransferOutput")

    @cached_property
    def checkpoint_files(self) -> list[TransferItem] | None:
        return self._listed("TransferCheckpoint")

    @cached_property
    def failure_files(self) -> list[TransferItem]:
        """What comes back from a failed job whose other outputs ON_SUCCESS withholds."""
        return self._listed("FailureFiles") or []

    @cached_property
    def manifest(self) -> list[TransferItem]:
        """The folder of the `manifest` command, if the job asks for one."""
        if "ManifestDesired" not in self.job and "ManifestDir" not in self.job:
            return []
        name = self.job.text("ManifestDir") or "{}_{}_manifest".format(*id_of(self.job))
        is_wanted = self.job.boolean("ManifestDesired", True) and is_safe(name)
        return [TransferItem(name, name)] if is_wanted else []

    @cached_property
    def checkpoint_destination(self) -> str:
        return self.job.text("CheckpointDestination", "") if self.keeps_checkpoints else ""

    @cached_property
    def stdout(self) -> str | None:
        """The name in the sandbox of what the job prints, if that is to come back."""
        return STDOUT if self._single("Out", "TransferOut") else None

    @cached_property
    def stderr(self) -> str | None:
        if not self._single("Err", "TransferErr"):
            return None
        out, err = (os.path.join(self.home, self.job.text(name, "")) for name in ("Out", "Err"))
        return STDOUT if self.stdout and os.path.normpath(out) == os.path.normpath(err) else STDERR

    @cached_property
    def streams(self) -> dict[str, str]:
        """For those files, the names that the user gave them."""
        given = {self.stderr: self.job.text("Err", ""), self.stdout: self.job.text("Out", "")}
        return {name: path for name, path in given.items() if name}

    @cached_property
    def streamed(self) -> list[str]:
        """Those that come back while the job runs."""
        asked = {self.stderr: "StreamErr", self.stdout: "StreamOut"}
        names = (name for name, flag in asked.items() if name and self.job.boolean(flag))
        return [name for name in names if not self.target(name).url]

    @cached_property
    def has_uploads(self) -> bool:
        places = (self._destination, *self._remaps.values(), *self.streams.values())
        return any(map(scheme_of, places))

    def expects(self, name: str) -> bool:
        """Whether an output may arrive under this name."""
        if not is_safe(name):
            return False
        if name in self.streams or "" in self._output_names:
            return True
        if self.outputs is None and "/" not in name:
            return True
        return name.partition("/")[0] in self._output_names or any(
            head in self._output_names for head, _ in _splits(name)
        )

    def target(self, name: str) -> Target:
        """Where the output that arrives under this name belongs."""
        if given := self.streams.get(name):
            return self._from_home(self._remaps.get(given) or self._remaps.get(name, given))
        for head, below in _splits(name) if self._remaps else ():
            if remapped := self._remaps.get(head):
                if remapped.endswith("/"):
                    remapped += os.path.basename(head)
                if self._destination and not (scheme_of(remapped) or os.path.isabs(remapped)):
                    return Target(self._destination, f"{remapped}/{below}".rstrip("/"))
                return self._from_home(remapped, below)
        if self._destination:
            return Target(self._destination, name)
        for head, below in _splits(name):
            if head in self._output_names:
                return self._from_home(head, below)
        return Target(self.home, name)

    def _from_home(self, place: str, below: str = "") -> Target:
        return Target(place if scheme_of(place) else os.path.join(self.home, place), below)

    @cached_property
    def _output_names(self) -> set[str]:
        return {item.name for item in (*(self.outputs or ()), *self.failure_files, *self.manifest)}

    @cached_property
    def _destination(self) -> str:
        folder = self.job.text("OutputDirectory")
        return self.job.text("OutputDestination") or (
            os.path.join(self.home, folder) if folder else ""
        )

    @cached_property
    def _remaps(self) -> dict[str, str]:
        pairs = _REMAP.findall(self.job.text("TransferOutputRemaps", ""))
        remaps = {
            os.path.normpath(_ESCAPE.sub(r"\1", old.strip())): _ESCAPE.sub(r"\1", new.strip())
            for old, new in pairs
        }
        # A remap to a URL may also name the file by its path in the sandbox.
        for item in self.outputs or ():
            if item.name and scheme_of(url := remaps.get(os.path.normpath(item.source), "")):
                remaps.setdefault(item.name, url)
        return remaps

    def _single(self, attribute: str, switch: str) -> TransferItem | None:
        path = self.job.text(attribute) or os.devnull
        return _item(path) if path != os.devnull and self.job.boolean(switch, True) else None

    def _listed(self, attribute: str) -> list[TransferItem] | None:
        text = self.job.text(attribute)
        if text is None:
            return None
        preserve = self.job.boolean("PreserveRelativePaths", False)
        return [_item(path, preserve) for path in map(str.strip, text.split(",")) if path]


def _item(source: str, preserve: bool = False) -> TransferItem:
    if scheme_of(source):
        name = source.partition("?")[0].rpartition("/")[2]
    elif preserve and not os.path.isabs(source):
        name = os.path.normpath(source)
        return TransferItem(source, "" if name == "." else name)
    else:
        name = os.path.basename(source)
    return TransferItem(source, "" if name in (".", "..") else name)


def _splits(name: str) -> list[tuple[str, str]]:
    """Each way to cut a name into a head and what lies below it, the longest head first."""
    parts = name.split("/")
    return [("/".join(parts[:cut]), "/".join(parts[cut:])) for cut in range(len(parts), 0, -1)]
