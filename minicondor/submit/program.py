"""Rules for what runs: the universe, the executable, its arguments and its environment."""

import fnmatch
import re
import shlex

from minicondor.macros.source import CURLY_QUOTES, SourceError
from minicondor.model.arguments import QuotingError, join_words, split_old_words, split_words
from minicondor.model.environment import join_environment, split_environment, split_old_environment
from minicondor.model.jobs import Universe
from minicondor.submit import python
from minicondor.submit.containers import is_in_image
from minicondor.submit.filesystem import why_missing
from minicondor.submit.job import Attributes, Job, absolute
from minicondor.words import did_you_mean, split_list

_UNIVERSES = {
    "vanilla": Universe.VANILLA,
    "container": Universe.VANILLA,
    "docker": Universe.VANILLA,
    "grid": Universe.GRID,
    "java": Universe.JAVA,
    "parallel": Universe.PARALLEL,
    "local": Universe.LOCAL,
    "scheduler": Universe.SCHEDULER,
}
_OTHER_UNIVERSES = ("vm", "standard", "mpi")

DOUBLE_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_BARE_DOUBLE_QUOTE = re.compile(r'(?<!\\)"')
_CURLY_GROUP = re.compile(rf"[\s=\"][{CURLY_QUOTES}]")
_PROXY_PASSWORD = re.compile(r"\b((?:https?|all)_proxy)='?(?:\w+://)?[^\s:/]*:(?!//)\S*@", re.I)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


def universe(job: Job) -> Attributes:
    name = job.universe()
    if name in _OTHER_UNIVERSES:
        instead = "parallel" if name == "mpi" else "vanilla"
        raise job.error("universe", f"minicondor has no {name} universe; use {instead}")
    chosen = _UNIVERSES.get(name) or job.choice("universe", _UNIVERSES)
    return {"JobUniverse": int(chosen or Universe.VANILLA)}


def executable(job: Job) -> Attributes:
    if _shell_command(job):
        return _program("/bin/sh", 0) | {"TransferExecutable": False}
    name = job.file_name("executable")
    if name is None:
        if job.text("docker_image") or (job.text("container_image") or "").startswith("docker:"):
            return _program("", 0) | {"TransferExecutable": False}  # the image's entry point
        raise _no_executable(job)
    path = executable_to_send(job)
    if path is None:
        return _program(name, 0) | {"TransferExecutable": False}
    if job.should_check(name):
        _check_executable(job, name, path)
    return _program(path, job.files.size(path) or 0) | python.environment_of(job, path)


def _shell_command(job: Job) -> str | None:
    """Beside an executable, `shell` is just a macro."""
    return None if "executable" in job.keys and job.text("executable") else job.text("shell")


def java(job: Job) -> Attributes:
    if job.universe() != "java":
        for command in ("jar_files", "java_vm_args"):
            if job.text(command):
                job.warn(command, f"{command} has no effect without `universe = java`")
        return {}
    if not job.text("arguments"):
        raise job.error("universe", "a java job's `arguments` begin with its main class")
    attributes: Attributes = {}
    if jars := split_list(job.unquoted("jar_files") or ""):
        attributes["JarFiles"] = ",".join(jars)
    if text := job.text("java_vm_args"):
        try:
            quoted = text[0] == '"'
            words = (
                split_words(_inside_quotes(job, "java_vm_args", text)) if quoted else text.split()
            )
        except QuotingError as error:
            raise job.error("java_vm_args", str(error)) from None
        attributes["JavaVMArguments"] = join_words(words)
    return attributes


def executable_to_send(job: Job) -> str | None:
    name = job.file_name("executable")
    transfer = job.boolean("transfer_executable")
    if name is None or transfer is False or (transfer is None and is_in_image(job, name)):
        return None
    return name if "://" in name else absolute(job.folder, name)


def _no_executable(job: Job) -> SourceError:
    for key, (_, _, place) in job.macros.definitions.items():
        if key not in job.keys.values() and (hint := did_you_mean(key, ["executable"])):
            return SourceError(f"no executable is named{hint}", place)
    return SourceError("no executable is named; add `executable = PROGRAM`", job.queue_place)


def _program(command: str, size: int) -> Attributes:
    kibibytes = -(-size // 1024)
    return {"Cmd": command, "ExecutableSize": kibibytes, "ImageSize": kibibytes}


def _check_executable(job: Job, name: str, path: str) -> None:
    if job.files.is_folder(path):
        raise job.error("executable", f"the executable {path} is a folder")
    if job.files.size(path) is None:
        raise job.error(
            "executable", f"the executable {path} {_why_no_executable(job, name, path)}"
        )
    line = job.files.first_line(path)
    crlf = line.startswith(b"#!") and line.endswith(b"\r\n")
    if crlf and not job.boolean("allow_crlf_script"):
        problem = f"{name} has Windows line ends, so its #! line cannot work; run dos2unix on it"
        raise job.error("executable", problem)
    if line.startswith(b"\xef\xbb\xbf#!"):
        problem = f"{name} has a byte-order mark before its #! line; run dos2unix on it"
        raise job.error("executable", problem)
    if b"python" in line:
        python.check_script(job, path, has_path="PATH" in _inherited(job) or _sets_path(job))


def _sets_path(job: Job) -> bool:
    return bool(re.search(r"\bPATH=", job.text("environment") or ""))


def _why_no_executable(job: Job, name: str, path: str) -> str:
    import shutil

    if found := "/" not in name and shutil.which(name, path=job.macros.environ.get("PATH", "")):
        return f"does not exist; PATH is not searched, so did you mean {found}?"
    if " " in name:
        return "does not exist; put any arguments on an `arguments =` line"
    return why_missing(path)


def arguments(job: Job) -> Attributes:
    text = job.with_quoted_cells("arguments")
    if command := _shell_command(job):
        if text:
            raise job.error("arguments", "with `shell`, the arguments are part of that command")
        return {"Arguments": join_words(["-c", command])}
    if text is None:
        return {"Arguments": ""}
    if not text.isascii():
        job.refuse_curly_quotes("arguments", text)
        if _CURLY_GROUP.search(text):
            job.warn("arguments", "curly quotes do not group words; straight single ones do")
    if text[0] == '"':
        inside = _inside_quotes(job, "arguments", text)
        if "'" not in inside:
            return {"Arguments": " ".join(split_old_words(inside))}
        try:
            return {"Arguments": join_words(split_words(inside))}
        except QuotingError as error:
            raise job.error("arguments", str(error), text.rfind("'")) from None
    if '"' in text:
        if bare := _BARE_DOUBLE_QUOTE.search(text):
            raise job.error(
                "arguments",
                "to group words, put the whole value in double quotes and the group in single "
                'ones: "-m \'two words\'"; a literal double quote is written \\"',
                bare.start(),
            )
        text = text.replace('\\"', '"')
    return {"Args": " ".join(split_old_words(text))}


def _inside_quotes(job: Job, command: str, text: str) -> str:
    quoted = DOUBLE_QUOTED.match(text)
    if not quoted:
        raise job.error(command, "this double quote is never closed")
    if quoted.end() < len(text):
        problem = 'this double quote ends the value too soon; a literal one is written ""'
        raise job.error(command, problem, quoted.end() - 1)
    return quoted[1].replace('""', '"')


def environment(job: Job) -> Attributes:
    try:
        declared = _declared(job)
    except QuotingError as error:
        raise job.error("environment", str(error)) from None
    key = (job.text("getenv") or "", *declared)
    if key not in job.inherited:
        others = {name: value for name, value in _inherited(job).items() if name not in declared}
        job.inherited[key] = join_environment(others)
    text = f"{job.inherited[key]} {join_environment(declared)}".strip(" ")
    if "@" in text and (found := _PROXY_PASSWORD.search(text)) and job.may_warn("proxy password"):
        problem = f"{found[1]} holds a password, which the job's ad and history will keep"
        command = "environment" if found[1] in declared else "getenv"
        job.warn(command, f"{problem}; put it in a file that CURL_PROXY_LOGIN_FILE names")
    return {"Environment": text}


def _declared(job: Job) -> dict[str, str]:
    text = job.with_quoted_cells("environment")
    if text is None:
        return {}
    job.refuse_curly_quotes("environment", text)
    if text[0] == '"':
        return split_environment(_inside_quotes(job, "environment", text))
    try:
        words = shlex.split(text) if " " in text and ";" not in text and "\n" not in text else []
    except ValueError:  # an odd quote is plain text in the old syntax
        words = []
    if len(words) > 1 and all(map(_ASSIGNMENT.match, words)):
        job.not_portable("environment", 'write several variables in double quotes: "A=1 B=2"')
        return split_environment(join_words(words))
    return split_old_environment(text)


def _inherited(job: Job) -> dict[str, str]:
    text = job.text("getenv")
    if text is None:
        return {}
    patterns = text.strip('"').replace(",", " ").replace(";", " ").split()
    if text.lower() in ("true", "false", "yes", "no", "0", "1"):
        if not job.boolean("getenv"):
            return {}
        patterns = ["*"]
    wanted = [pattern for pattern in patterns if pattern[0] != "!"] or ["*"]
    if "*" in wanted and not job.config.boolean("SUBMIT_ALLOW_GETENV"):
        raise job.error("getenv", "SUBMIT_ALLOW_GETENV is false; list the variables that you need")
    included = _any_of(wanted)
    excluded = _any_of([pattern[1:] for pattern in patterns if pattern[0] == "!"])
    return {
        name: value
        for name, value in job.macros.environ.items()
        if included.match(name) and not excluded.match(name)
    }


def _any_of(patterns: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)", re.IGNORECASE)
