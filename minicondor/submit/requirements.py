"""A job's Requirements: the user's own, and the tests that its other attributes imply."""

from collections.abc import Iterator, Mapping

from minicondor.classad import ExprTree, Value, quote
from minicondor.classad.ad import unparsed_expression
from minicondor.classad.literals import read_constant
from minicondor.model.jobs import SLOT_UNIVERSES, Universe
from minicondor.submit.expression_lint import suspicious_names
from minicondor.submit.job import AttributeValue, Job
from minicondor.submit.policy import bracketed, condition

# Attributes by their names in lower case.
Ad = Mapping[str, AttributeValue]

_CONTAINER_TESTS = {
    "wantdocker": "HasDocker",
    "wantcontainer": "HasContainer",
    "wantsif": "HasSIF",
    "wantdockerimage": "HasDockerURL",
    "wantsandboximage": "HasSandboxImage",
}
_OTHER_INPUTS = {
    "jobuniverse",
    "requiregpus",
    "shouldtransferfiles",
    "wanttransferpluginmethods",
    "singularityimage",
}
_NOT_RESOURCES = ("requestedchroot",)


def affects_requirements(key: str) -> bool:
    return key.startswith("request") or key in _OTHER_INPUTS or key in _CONTAINER_TESTS


def requirements(job: Job, ad: Ad, spellings: Mapping[str, str]) -> AttributeValue:
    own = condition(job, "requirements")
    clauses = [] if own is None else [bracketed(job, "requirements")]
    named = own.references() if isinstance(own, ExprTree) else frozenset()
    if isinstance(own, ExprTree):
        for problem in suspicious_names(own, ad):
            job.warn("requirements", problem)
    vanilla = ad.get("jobuniverse") == Universe.VANILLA
    special = vanilla and job.config.get("APPEND_REQ_VANILLA")
    knob = "APPEND_REQ_VANILLA" if special else "APPEND_REQUIREMENTS"
    if (appended := job.config.expression(knob)) is not None:
        clauses.append(f"({job.config.text(knob)})")
        named |= appended.references()
    all_ours = not clauses
    clauses += _platform(job, ad, named)
    clauses += _resources(ad, named, spellings)
    if ad.get("jobuniverse") in SLOT_UNIVERSES:
        clauses += _transfer(ad, named)
    text = " && ".join(clauses)
    return unparsed_expression(text) if all_ours else job.parsed("requirements", text)


def _platform(job: Job, ad: Ad, named: frozenset[str]) -> Iterator[str]:
    if ad.get("jobuniverse") == Universe.JAVA:
        yield "TARGET.HasJava"
        return
    if "arch" not in named:
        yield f"(TARGET.Arch == {quote(job.config.text('ARCH'))})"
    wanted = [test for key, test in _CONTAINER_TESTS.items() if _constant(ad.get(key)) is True]
    if not wanted and not any(name.startswith("opsys") for name in named):
        yield f"(TARGET.OpSys == {quote(job.config.text('OPSYS'))})"
    yield from (f"TARGET.{test}" for test in wanted)
    if "singularityimage" in ad and "hassingularity" not in named:
        yield "TARGET.HasSingularity"


def _resources(ad: Ad, named: frozenset[str], spellings: Mapping[str, str]) -> Iterator[str]:
    order = ["requestdisk", "requestmemory", "requestcpus"]
    order += sorted(key for key in ad if key.startswith("request") and key not in order)
    for key in order:
        resource = key.removeprefix("request")
        amount = _constant(ad.get(key))
        if amount in (None, Value.Undefined) or not resource or key in _NOT_RESOURCES:
            continue
        if isinstance(amount, int | float) and amount <= (1 if resource == "cpus" else 0):
            continue
        if resource in named and resource not in ("disk", "memory"):
            continue
        request = spellings[key]
        offer = f"TARGET.{request[len('request') :]}"
        if isinstance(amount, str):
            yield f"regexp({request}, {offer})"
        elif resource == "gpus" and ad.get("requiregpus", Value.Undefined) is not Value.Undefined:
            yield f"(countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= {request})"
        else:
            yield f"({offer} >= {request})"


def _transfer(ad: Ad, named: frozenset[str]) -> Iterator[str]:
    shared = "(TARGET.FileSystemDomain == MY.FileSystemDomain)"
    mode = _constant(ad.get("shouldtransferfiles"))
    if mode == "NO":
        if "filesystemdomain" not in named:
            yield shared
    elif "hasfiletransfer" not in named:
        schemes = _constant(ad.get("wanttransferpluginmethods"))
        tests = ["TARGET.HasFileTransfer"] + [
            f"stringListIMember({quote(scheme)}, TARGET.HasFileTransferPluginMethods)"
            for scheme in (schemes.split(",") if isinstance(schemes, str) else [])
        ]
        able = f"({' && '.join(tests)})"
        either = mode == "IF_NEEDED" and "filesystemdomain" not in named
        yield f"({shared} || {able})" if either else able


def _constant(value: AttributeValue | None) -> object:
    constant = read_constant(repr(value)) if isinstance(value, ExprTree) else None
    return value if constant is None else constant
