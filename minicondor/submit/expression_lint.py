"""Warnings for a valid expression that is probably a mistake, and would leave its job idle."""

import re
from collections.abc import Container, Iterator

from minicondor.classad import ExprTree, tree
from minicondor.words import did_you_mean

_OF_SLOTS = """
    Arch Cpus DetectedCpus DetectedMemory Disk FileSystemDomain GPUs HasContainer HasDocker
    HasFileTransfer HasSingularity Machine Memory Name OpSys OpSysAndVer OpSysLongName
    OpSysMajorVer OpSysName OpSysShortName OpSysVer TotalCpus TotalDisk TotalGPUs TotalMemory
    TotalSlotCpus TotalSlotDisk TotalSlotGPUs TotalSlotMemory UidDomain
"""
_OF_JOBS = """
    ClusterId DiskUsage ExecutableSize ImageSize MemoryUsage NumJobStarts ProcId RequestCpus
    RequestDisk RequestGPUs RequestMemory TransferInputSizeMB
"""
# The attributes that submit files commonly name, by lower-case name.
ATTRIBUTES = {name.lower(): name for name in (_OF_SLOTS + _OF_JOBS).split()}


_PLATFORM = re.compile(
    r"(?i)x86_64|intel|aarch64|arm64|ppc64le|(linux|windows|osx|macos|freebsd|ubuntu|debian"
    r"|centos|redhat|fedora|rocky|almalinux|opensuse|sl)\d*"
)
# Attributes that hold a host have names like LastRemoteHost, MachineAttrName1 and LastMatchName0.
_HOST = re.compile(r"(?!.*(host|machine|name)\d*$)[a-z][a-z0-9]*")
_USUAL_VALUES = {
    **dict.fromkeys(("arch", "opsys", "opsysandver", "opsysname", "opsysshortname"), _PLATFORM),
    **dict.fromkeys(("machine", "name"), _HOST),
}


def unknown_functions(expression: ExprTree) -> Iterator[str]:
    called = [node.function for node in _nodes(expression) if isinstance(node, tree.Call)]
    if not called:
        return
    from minicondor.classad.functions import BUILTINS  # slow to import

    known = {name: name for name in BUILTINS} | {"ifthenelse": "ifThenElse"}  # the compiler's own
    for name in called:
        if name.lower() not in known:
            hint = did_you_mean(name, known)
            yield f"calling it gives error, because no function is named {name}{hint}"


def suspicious_names(expression: ExprTree, of_the_job: Container[str]) -> Iterator[str]:
    """Slots may have any attribute, so only what is close to a usual one is reported."""
    unknown = {key for key in expression.references() - ATTRIBUTES.keys() if key not in of_the_job}
    for node in _nodes(expression) if unknown else ():
        match node:
            case tree.Chain((left, tree.Name(word)), ("==" | "!=" | "is" | "isnt",)):
                values = _USUAL_VALUES.get(_name(left).lower())
                if values and values.fullmatch(word) and word.lower() in unknown:
                    unknown.remove(word.lower())
                    yield f'{word} is read as an attribute; for the text, write "{word}"'
            case _ if (name := _name(node)).lower() in unknown:
                unknown.remove(name.lower())
                bare = name.replace("_", "")
                alike = {k: v for k, v in ATTRIBUTES.items() if abs(len(k) - len(bare)) <= 1}
                if hint := did_you_mean(bare, alike, cutoff=0.83):
                    yield f"no usual attribute is named {name}{hint}"


def _name(node: tree.Node) -> str:
    return node.name if isinstance(node, tree.Name | tree.Select) else ""


def _nodes(expression: ExprTree) -> Iterator[tree.Node]:
    return (node for level in tree.levels(expression._program.node) for node in level)
