"""Sound descriptions draw no warning, and mean what their writers meant."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
CLASSADS = (DOCS / "classads.md").read_text("utf-8")
RECIPE = re.compile(r"(?:^ *|`)((?:requirements|rank|periodic_\w+|on_exit_\w+) *= [^`\n]+)", re.M)


@pytest.mark.parametrize(
    "lines",
    [
        "request_memory = ifThenElse(MemoryUsage =!= undefined, 2 * MemoryUsage, 300)",
        "periodic_hold = IFTHENELSE(JobStatus == 2, time() - EnteredCurrentStatus > 90, false)",
        "requirements = Name =!= LastRemoteHost",
        "requirements = name =!= lastremotehost && machine =!= machineattrmachine1",
        "requirements = TARGET.Machine =!= MachineAttrMachine1 && Name != LastMatchName0",
        "requirements = Machine == ClientMachine || OpSys == OpSysLegacy || Arch == WantedArch",
        '+favourite = "a"\nrequirements = Machine == favourite',
    ],
)
def test_no_warning(desk, lines):
    desk.submit(lines)
    assert desk.warnings == []


def test_the_manuals_own_expressions_draw_no_warning(desk):
    pages = (page.read_text("utf-8") for page in DOCS.rglob("*.md"))
    recipes = {recipe for page in pages for recipe in RECIPE.findall(page)}
    for recipe in recipes:
        desk.submit(recipe)
    assert recipes and desk.warnings == []


def test_every_documented_function_is_known(desk):
    table = CLASSADS.partition("## Functions")[2].partition("\n## ")[0].partition("| --- |")[2]
    names = set(re.findall(r"`(\w+)`", table)) - {"CurrentTime"}
    desk.submit("\n".join(f"+Try{name} = {name}(1, 2, 3)" for name in names))
    assert len(names) > 60 and desk.warnings == []


@pytest.mark.parametrize(
    ("lines", "advice"),
    [
        ("requirements = Machine == node7", 'write "node7"'),
        ("requirements = OpSysAndVer == Ubuntu22", 'write "Ubuntu22"'),
        ("rank = ifThenEls(true, 1, 2)", "did you mean ifThenElse?"),
        ("gs_access_key_id_file = id", "does not support gs_access_key_id_file"),
        ("primary_unix_group = lab", "does not support primary_unix_group"),
    ],
)
def test_the_advice_fits(desk, lines, advice):
    desk.submit(lines)
    [warning] = desk.warnings
    assert advice in warning


@pytest.mark.parametrize("image", ["container_image = docker://a", "docker_image = a"])
@pytest.mark.parametrize(
    ("lines", "config", "sent"),
    [
        ("executable = /bin/sh", "", False),
        ("executable = /opt/absent/tool", "", False),
        ("executable = /bin/sh\ntransfer_executable = true", "", True),
        ("executable = job.sh", "", True),
        ("executable = {here}/job.sh", "", True),
        ("executable = {here}-tool", "", True),
        ("executable = {here}/job.sh", "SUBMIT_CONTAINER_NEVER_XFER_ABSOLUTE_CMD = true", False),
    ],
)
def test_whose_program_a_container_runs(desk, image, lines, config, sent):
    Path(f"{desk.folder}-tool").write_text("#!/bin/sh\n")
    [job] = desk.submit(f"{image}\n{lines.format(here=desk.folder)}", config=config)
    assert job.boolean("TransferExecutable", True) is sent
    assert desk.warnings == []


@pytest.mark.parametrize(
    ("lines", "warned"),
    [
        ("should_transfer_files = yes", True),
        ("should_transfer_files = yes\ntransfer_input_files = job.sh", False),
        ("should_transfer_files = yes\nexecutable = /bin/sh", False),
        ("should_transfer_files = no", False),
    ],
)
def test_a_relative_program_that_will_not_be_in_the_sandbox_draws_a_warning(desk, lines, warned):
    desk.submit(f"transfer_executable = false\n{lines}", "queue 2")
    assert sum(f"write {desk.folder}/job.sh" in said for said in desk.warnings) == warned
