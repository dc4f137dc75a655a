"""Rules for a job's files: its folder, streams and logs, and what is transferred."""

import fnmatch
import glob
import os
import re
from collections.abc import Iterable

from minicondor.model.url_schemes import scheme_of
from minicondor.submit.containers import image_to_send
from minicondor.submit.filesystem import may_appear, why_missing
from minicondor.submit.job import Attributes, Job, absolute
from minicondor.submit.program import executable_to_send
from minicondor.words import split_list

_WILDCARD = re.compile(r"[*?[]")
_REMAP_GAP = re.compile(r"(?<!\\);")
_REMAP = re.compile(r"\s*((?:\\.|[^=\\])+)=\s*(\S.*)", re.DOTALL)
_SHOULD_TRANSFER = {
    "YES": "YES",
    "NO": "NO",
    "IF_NEEDED": "IF_NEEDED",
    "TRUE": "YES",
    "FALSE": "NO",
}
_WHEN_TO_TRANSFER = {name: name for name in ("ON_EXIT", "ON_EXIT_OR_EVICT", "ON_SUCCESS")}
_DESTINATIONS = ("output_destination", "checkpoint_destination")
_NEED_TRANSFER = (
    "transfer_input_files",
    "public_input_files",
    "transfer_output_files",
    "transfer_output_remaps",
    "when_to_transfer_output",
    *_DESTINATIONS,
)


def folder(job: Job) -> Attributes:
    path = job.initial_folder()
    if not job.files.is_folder(path) and job.should_check(path):
        raise job.error("initialdir", f"the initialdir {path} {why_missing(path)}")
    return {"Iwd": path}


def standard_input(job: Job) -> Attributes:
    name = job.file_name("input") or os.devnull
    if name == os.devnull or job.boolean("transfer_input") is False:
        return {"In": name, "TransferIn": False}
    if not scheme_of(name):
        _input_size(job, "input", name, job.initial_folder())
    return {"In": name}


def standard_output(job: Job) -> Attributes:
    return _output_stream(job, "output", "Out", "TransferOut", "StreamOut")


def standard_error(job: Job) -> Attributes:
    return _output_stream(job, "error", "Err", "TransferErr", "StreamErr")


def _output_stream(
    job: Job, command: str, attribute: str, transferred: str, streamed: str
) -> Attributes:
    name = job.file_name(command) or os.devnull
    if name == os.devnull or job.boolean(f"transfer_{command}") is False:
        return {attribute: name, transferred: False}
    if "://" not in name and "output_destination" not in job.keys:
        _place_to_write(job, command, name)
    return {attribute: name, streamed: False}


def log_file(job: Job, command: str) -> str | None:
    name = job.file_name(command)
    return name and _place_to_write(job, command, name)


def _place_to_write(job: Job, command: str, name: str) -> str:
    path = absolute(job.initial_folder(), name)
    parent = path.rpartition("/")[0] or "/"
    if not job.files.is_folder(parent) and job.should_check(name):
        if not may_appear(parent):
            raise job.error(command, f"the folder for {command}, {parent}, {why_missing(parent)}")
        if job.may_warn("folder") and (effect := _without_folder(job, command)):
            job.warn(command, f"the folder {parent} {why_missing(parent)} ({effect})")
    # Names that differ from job to job are not looked up: that would be most of the work.
    if name.endswith("/") or (not job.macros.varying_reads and job.files.is_folder(path)):
        raise job.error(command, f"{command} must name a file, but {name} is a folder")
    return path


def _without_folder(job: Job, command: str) -> str | None:
    if "log" in command:
        return "the events wait until it does"
    if transfer_mode(job)["ShouldTransferFiles"] == "YES":
        return None  # it is made when the file comes back
    return "make it before the job starts, or the job is held"


def transfer_mode(job: Job) -> Attributes:
    should = job.choice("should_transfer_files", _SHOULD_TRANSFER) or "IF_NEEDED"
    when = job.choice("when_to_transfer_output", _WHEN_TO_TRANSFER)
    written = job.written("should_transfer_files") is not None
    attributes: Attributes = {"FileSystemDomain": job.config.text("FILESYSTEM_DOMAIN")}
    if should == "NO":
        needing = next((name for name in _NEED_TRANSFER if job.unquoted(name)), None)
        if needing is None:
            return attributes | {"ShouldTransferFiles": should}
        if written:
            raise job.error(needing, f"{needing} needs should_transfer_files = YES, not NO")
        should = "YES"
    if when == "ON_EXIT_OR_EVICT":
        if should == "IF_NEEDED" and written:
            problem = "ON_EXIT_OR_EVICT needs should_transfer_files = YES, not IF_NEEDED"
            raise job.error("when_to_transfer_output", problem)
        should = "YES"
    return attributes | {"ShouldTransferFiles": should, "WhenToTransferOutput": when or "ON_EXIT"}


def inputs(job: Job) -> Attributes:
    """The files to send, and the room that they take."""
    start = job.initial_folder() if "transfer_input_files" in job.keys else job.folder
    names = _expand_patterns(job, _names(job, "transfer_input_files") or [], start)
    size = sum(_input_size(job, "transfer_input_files", name, start) for name in names)
    public = _names(job, "public_input_files") or []
    for name in public:
        if any(
            fnmatch.fnmatchcase(name, each) for each in _names(job, "encrypt_input_files") or []
        ):
            problem = f"{name} is also in encrypt_input_files, but anybody may read a public file"
            raise job.error("public_input_files", f"{problem}; move it to transfer_input_files")
        if name not in names:
            size += _input_size(job, "public_input_files", name, job.initial_folder())
    if (image := image_to_send(job)) and image not in names:
        size += _input_size(job, "container_image", image, job.initial_folder())
        names.append(image)
    for jar in split_list(job.unquoted("jar_files") or ""):
        size += _input_size(job, "jar_files", jar, job.initial_folder())
    if program := executable_to_send(job):
        size += job.files.size(program) or 0
    elif job.boolean("transfer_executable") is False:
        _check_unsent_program(job, names + public)
    attributes: Attributes = {
        "DiskUsage": max(1, -(-size // 1024)),
        "TransferInputSizeMB": size >> 20,
    }
    if names:
        attributes["TransferInput"] = ",".join(names)
    if public:
        attributes["PublicInputFiles"] = ",".join(public)
    if schemes := _schemes([*names, *public, *_output_urls(job)]) - _own_schemes(job):
        attributes["WantTransferPluginMethods"] = ",".join(sorted(schemes))
    return attributes


def _check_unsent_program(job: Job, inputs: list[str]) -> None:
    """As in HTCondor, its relative name is looked up in the job's sandbox."""
    name = job.file_name("executable")
    if not name or name.startswith("/") or transfer_mode(job)["ShouldTransferFiles"] != "YES":
        return
    if job.has_image() or job.universe() != "vanilla":
        return
    top, path = os.path.normpath(name).partition("/")[0], absolute(job.folder, name)
    may_arrive = any(not os.path.basename(item) or top in item.split("/") for item in inputs)
    if not may_arrive and job.files.size(path) is not None and job.may_warn("executable"):
        problem = f"{name} is not transferred, so the job's sandbox will lack it; write {path}"
        job.warn("executable", problem)


def manifest_folder(job: Job, command: str) -> str | None:
    name = job.file_name(command)
    if name and (name[0] == "/" or os.path.normpath(name).partition("/")[0] in (".", "..")):
        raise job.error(command, "manifest_dir names a folder inside the job's own")
    return name and os.path.normpath(name)


def file_list(job: Job, command: str) -> str | None:
    names = _names(job, command)
    return None if names is None else ",".join(names)


def remaps(job: Job, command: str) -> str | None:
    _remap_targets(job)
    return job.unquoted(command)


def _names(job: Job, command: str) -> list[str] | None:
    text = job.unquoted(command)
    if text is None:
        return None
    names = map(str.strip, text.replace("\n", ",").split(","))
    return [job.bare_name(command, name) for name in names if name]


def _expand_patterns(job: Job, names: list[str], start: str) -> list[str]:
    expanded: list[str] = []
    for name in names:
        is_pattern = _WILDCARD.search(name) and not scheme_of(name) and "$$(" not in name
        if is_pattern and job.files.size(absolute(start, name)) is None:
            found = sorted(glob.glob(name, root_dir=start), key=os.fsencode)
            if not found and job.should_check(name):
                raise job.error("transfer_input_files", f"nothing in {start} matches {name}", name)
            if comma := next((match for match in found if "," in match), None):
                problem = f"{comma} has a comma in its name; rename it, or send its folder"
                raise job.error("transfer_input_files", problem, name)
            job.not_portable("transfer_input_files", "a pattern; list the files, or their folder")
            listed = {*names, *expanded}
            expanded += [match for match in found if match not in listed] if found else [name]
        else:
            expanded.append(name)
    return expanded


def _input_size(job: Job, command: str, name: str, start: str) -> int:
    if scheme_of(name):
        return 0
    path = absolute(start, name)
    size = job.files.size(path)
    if size is None and job.should_check(name):
        parts = name.replace(";", " ").split()
        listed = len(parts) > 1 and all(os.path.exists(absolute(start, part)) for part in parts)
        if listed or not may_appear(path):
            why = "does not exist; separate names with commas" if listed else why_missing(path)
            raise job.error(command, f"the input {path} {why}", name)
        if job.may_warn("input"):
            effect = "the job is held unless it exists when the job starts"
            job.warn(command, f"the input {path} {why_missing(path)} ({effect})")
    return size or 0


def _remap_targets(job: Job) -> list[str]:
    targets = []
    for entry in _REMAP_GAP.split(job.unquoted("transfer_output_remaps") or ""):
        if remap := _REMAP.fullmatch(entry):
            targets.append(remap[2])
        elif entry.strip():
            problem = 'remaps are written "name = new name; other = new other"'
            raise job.error("transfer_output_remaps", problem, entry.strip())
    return targets


def _output_urls(job: Job) -> list[str]:
    remapped = _remap_targets(job) if "transfer_output_remaps" in job.keys else []
    return [*remapped, *filter(None, map(job.unquoted, _DESTINATIONS))]


def destinations(job: Job) -> Attributes:
    attributes: Attributes = {}
    if place := job.unquoted("output_destination"):
        attributes["OutputDestination" if scheme_of(place) else "OutputDirectory"] = place
    if url := job.unquoted("checkpoint_destination"):
        if not scheme_of(url):
            problem = "checkpoint_destination must be a URL, such as file:///data/checkpoints"
            raise job.error("checkpoint_destination", problem)
        attributes["CheckpointDestination"] = url
    return attributes


def _schemes(names: Iterable[str]) -> set[str]:
    return set(filter(None, map(scheme_of, names)))


def _own_schemes(job: Job) -> set[str]:
    """The schemes for which the job brings a plugin."""
    schemes: set[str] = set()
    for entry in filter(str.strip, (job.unquoted("transfer_plugins") or "").split(";")):
        methods, _, path = (part.strip() for part in entry.partition("="))
        if not (methods and path):
            problem = "plugins are written `scheme = path; other, another = path`"
            raise job.error("transfer_plugins", problem, entry.strip())
        _input_size(job, "transfer_plugins", path, job.initial_folder())
        schemes.update(split_list(methods.lower()))
    return schemes
