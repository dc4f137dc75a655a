"""Rules for what a job asks of its slot."""

import math
import re

from minicondor.classad import ExprTree
from minicondor.classad.ad import unparsed_expression
from minicondor.classad.values import INT_MAX
from minicondor.submit.expression_lint import ATTRIBUTES
from minicondor.submit.job import Attributes, AttributeValue, Job

_AMOUNT = re.compile(r"(\d{1,15}\.?\d{0,30}|\.\d{1,30})\s*(?:([KMGT])(iB|i|B)?)?", re.IGNORECASE)
_NUMBER_AND_WORD = re.compile(r"[\d.,]+\s*([A-DF-Za-df-z][A-Za-z]*)")
_WORD = re.compile(r"[A-Za-z_]\w*")
_VERSION = re.compile(r"(\d{1,6})(?:\.(\d{1,2}))?")
_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
_GPU_LIMITS = {
    "gpus_minimum_capability": ("Capability", ">= GPUsMinCapability"),
    "gpus_maximum_capability": ("Capability", "<= GPUsMaxCapability"),
    "gpus_minimum_memory": ("GlobalMemoryMb", ">= GPUsMinMemory"),
    "gpus_minimum_runtime": ("MaxSupportedVersion", ">= GPUsMinRuntime"),
}


def mebibytes(job: Job, command: str) -> AttributeValue | None:
    return _size(job, command, _UNITS["M"])


def kibibytes(job: Job, command: str) -> AttributeValue | None:
    return _size(job, command, _UNITS["K"])


def _amount(job: Job, command: str, amount: re.Match[str], unit: int) -> int:
    if "i" in (amount[3] or "").lower():
        job.not_portable(command, f"write {amount[2].upper()}B, which means the same")
    scale = _UNITS[amount[2].upper()] if amount[2] else unit
    size = math.ceil(float(amount[1]) * scale / unit)
    if size > INT_MAX:
        raise job.error(command, f"{command} is too large for a 64-bit integer")
    return size


def larger_requests(job: Job, command: str) -> AttributeValue | None:
    """`retry_request_memory` or `retry_request_disk`: what to ask for next, in turn."""
    if not (text := job.text(command)):
        return None
    request, unit = command.removeprefix("retry_"), _UNITS["M" if "memory" in command else "K"]
    if job.text(f"{command}_increase") or job.text(f"{command}_max"):
        raise job.error(command, f"give either {command}, or its _increase and _max")
    last, sizes = _size(job, request, unit), []
    for part in map(str.strip, text.split(",")):
        if not (amount := _AMOUNT.fullmatch(part)):
            raise job.error(command, f"{command} is a list of sizes, such as 4GB, 16GB", part)
        sizes.append(size := _amount(job, command, amount, unit))
        if isinstance(last, int) and size <= last:
            problem = f"each size must be larger than {request} and than the one before it"
            raise job.error(command, problem, part)
        last = size
    return unparsed_expression(f"{{ {','.join(map(str, sizes))} }}")


def _size(job: Job, command: str, unit: int) -> AttributeValue | None:
    text = job.text(command) or ""
    if amount := _AMOUNT.fullmatch(text):
        return _amount(job, command, amount, unit)
    if wordy := _NUMBER_AND_WORD.fullmatch(text):
        problem = "a size is a number such as 1.5 with a unit: KB, MB, GB or TB"
        raise job.error(command, problem, wordy.start(1))
    return quantity(job, command)


def quantity(job: Job, command: str) -> AttributeValue | None:
    """A number that is not negative, or an expression that may give one."""
    text = job.text(command)
    if text is None or text.lower() == "undefined":
        return None
    if text.lower() in ATTRIBUTES:
        return unparsed_expression(text)
    value = job.parsed(command, text)
    if isinstance(value, int):
        return value
    if isinstance(value, ExprTree) and value.references():
        known = f"my.{text.lower()}" in job.keys or job.config.get(text) is not None
        if _WORD.fullmatch(text) and not known:
            problem = (
                f"{command} needs a number; a macro is written $({text}), an attribute MY.{text}"
            )
            raise job.error(command, problem)
        return value
    number = value.eval() if isinstance(value, ExprTree) else value
    if isinstance(number, bool) or not isinstance(number, int | float) or number < 0:
        raise job.error(command, f"{command} needs a number that is not negative, with no quotes")
    return value


def custom_quantity(job: Job, command: str) -> AttributeValue | None:
    """A string asks for an instance whose name matches it."""
    is_string = (job.text(command) or "").startswith('"')
    return job.expression(command) if is_string else quantity(job, command)


def runtime_version(job: Job, command: str) -> int | None:
    """CUDA writes 12.1 as 12010."""
    text = job.text(command)
    if text is None:
        return None
    version = _VERSION.fullmatch(text)
    if not version:
        raise job.error(command, f"{command} is a version, such as 12.1")
    major = int(version[1])
    return major if major >= 1000 else major * 1000 + int(version[2] or 0) * 10


def default_memory_request(job: Job) -> Attributes:
    """A starter is more lenient for as long as the request is only the pool's default."""
    if job.written("request_memory") or "my.requestmemory" in job.keys:
        return {}
    default = mebibytes(job, "request_memory")
    return {} if default is None else {"DefaultRequestMemory": default}


def gpu_properties(job: Job) -> Attributes:
    """One test that each of the job's GPUs must pass."""
    given = [command for command in ("require_gpus", *_GPU_LIMITS) if job.text(command)]
    if not given:
        return {}
    if not job.text("request_gpus") and "my.requestgpus" not in job.keys:
        job.warn(given[0], f"{given[0]} has no effect without request_gpus")
        return {}
    own = job.expression("require_gpus")
    named = own.references() if isinstance(own, ExprTree) else frozenset()
    tests = [
        f"{attribute} {test}"
        for command, (attribute, test) in _GPU_LIMITS.items()
        if command in given and attribute.lower() not in named
    ]
    if own is None:
        return {"RequireGPUs": unparsed_expression(" && ".join(tests))}
    if tests:
        own = job.parsed("require_gpus", " && ".join([f"({job.text('require_gpus')})", *tests]))
    return {"RequireGPUs": own}
