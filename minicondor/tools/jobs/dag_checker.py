"""mc_dag_checker: list every mistake in DAG files, without running them."""

import json

from minicondor.config import load_config
from minicondor.dag.checker import Checker, Checks, Findings
from minicondor.dag.commands import USAGE
from minicondor.dag.graph import CycleError
from minicondor.macros.source import SourceError, SourceLocation
from minicondor.tools.cli import Arguments, Command, Flag, UsageError, warn

COMMAND = Command(
    "mc_dag_checker",
    usage="[FLAG ...] DAG_FILE ...",
    summary="List the mistakes in each DAG. It needs no pool. Flags ignore case.\n"
    "The exit status is 0 for none, 1 for some, and 2 if the check could not be made.",
    flags=[
        Flag("json", "print the mistakes and the statistics as JSON"),
        Flag("stat|istics", "also print the size and shape of the graph"),
        Flag("usedagdir", "read each DAG in the folder of its file"),
        Flag("checkjdl", "also read the nodes' submit descriptions"),
        Flag("checksubdags", "also check sub-DAGs"),
        Flag("checkexternalfiles", "both of those"),
        Flag("checkscripts", "also check that scripts exist"),
        Flag("strict", "a submit file or sub-DAG that is to be checked must exist"),
        Flag("joinnodes", "count a link of many parents to many children as a node (the default)"),
        Flag("nojoinnodes", "count each of its pairs as an arc instead"),
        Flag("allowillegalchars", "allow `+` in a node's name, which HTCondor does not"),
    ],
    ignore_case=True,
)
_FOUND_MISTAKES = 10  # until `main` has told it from the 1 of any tool's own failure


@COMMAND.main
def _check(args: Arguments) -> int:
    if not args.words:
        raise UsageError("name a DAG file")
    args.one_of("json", "statistics")
    external, joins = "checkexternalfiles" in args, "nojoinnodes" not in args
    checks = Checks(
        usedagdir="usedagdir" in args,
        submit_files=external or "checkjdl" in args,
        subdags=external or "checksubdags" in args,
        scripts="checkscripts" in args,
        strict="strict" in args,
        names="allowillegalchars" not in args,
    )
    checker = Checker(checks, load_config(subsystem="DAGMAN"), warn)
    results = {file: checker.check(file) for file in args.words}
    if "json" in args:
        print(json.dumps([_as_json(*result, joins) for result in results.items()], indent=2))
    else:
        for file, findings in results.items():
            count = len(findings.errors)
            print(
                f"{file}: {count or 'no'} mistake{'s' * (count != 1)}", *findings.errors, sep="\n"
            )
            for name, value in (
                findings.statistics(joins=joins).items() if "statistics" in args else ()
            ):
                print(f"  {name} = {value}")
    return _FOUND_MISTAKES if any(findings.errors for findings in results.values()) else 0


def main(argv: list[str] | None = None) -> int:
    status = _check(argv)
    return {_FOUND_MISTAKES: 1, 1: 2}.get(status, status)


main.command = COMMAND  # type: ignore[attr-defined]  # so that its flags can be listed


def _as_json(file: str, findings: Findings, joins: bool) -> dict[str, object]:
    result = {"DagFile": file, **findings.statistics(joins=joins)}
    listed = (error for error in findings.errors if not isinstance(error, CycleError))  # IsCyclic
    if errors := [_error_as_json(error, file) for error in listed]:
        result |= {"NumErrors": len(errors), "Errors": errors}
    return result


def _error_as_json(error: SourceError, file: str) -> dict[str, object]:
    place = error.place or SourceLocation(file)
    found = {"Reason": error.problem, "SourceFile": place.source, "SourceLine": place.line}
    keyword = "".join(place.text.split()[:1]).upper().replace("_", "-")
    if keyword in USAGE:
        found["DagCommand"] = "PARENT" if keyword == "WEAK" else keyword.replace("-", "_")
    return found
