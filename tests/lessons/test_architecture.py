"""The maps of the code match the code. Run this file to redraw the graph and count the lines."""

import ast
import re
from pathlib import Path

import grimp
import pytest

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "architecture.md"
COMMAND = "tests.lessons.test_architecture"
GRAPH = re.compile(r"```mermaid\nflowchart.*?```", re.DOTALL)
PART = re.compile(r"^\| (`(?:daemons|minicondor)/[^|]*) \| ([\d,]+) \|", re.MULTILINE)
MAPPED = "collector linux negotiator rpc schedd startd starter"


def folder_of(module):
    top, _, rest = module.partition(".")
    folder = f"{top}/{rest.partition('.')[0]}"
    return folder if rest and (ROOT / folder).is_dir() else None


def imports():
    """Between folders. The simulation reaches the daemons through `programs`, a lone file."""
    graph = grimp.build_graph("minicondor", "daemons", cache_dir=None)
    edges = {}
    for module in filter(folder_of, graph.modules):
        imported = graph.find_modules_directly_imported_by(module)
        if "daemons.programs" in imported:
            imported = imported | graph.find_modules_directly_imported_by("daemons.programs")
        own = folder_of(module)
        edges.setdefault(own, set()).update({*map(folder_of, imported)} - {own, None})
    return edges


def drawing():
    edges = imports()

    def below(folder):
        return edges[folder].union(*map(below, edges[folder]))

    lines = ["```mermaid", "flowchart TD"]
    for top in ("daemons", "minicondor"):
        names = sorted(Path(folder).name for folder in edges if folder.startswith(top))
        lines += [f"  subgraph {top}", f"    {'; '.join(names)}", "  end"]
    for folder, imported in sorted(edges.items()):
        if direct := imported.difference(*map(below, imported)):
            names = " & ".join(sorted(Path(each).name for each in direct))
            lines.append(f"  {Path(folder).name} --> {names}")
    return "\n".join([*lines, "```"])


def test_the_import_graph_is_the_real_one(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    is_current = GRAPH.search(PAGE.read_text())[0] == drawing()
    assert is_current, f"run: python -m {COMMAND}"


@pytest.mark.parametrize("folder", [*(f"daemons/{n}" for n in MAPPED.split()), "minicondor/wire"])
def test_a_folders_map_names_each_of_its_files(folder):
    words = re.findall(r"\w+", (ROOT / folder / "__init__.py").read_text())
    files = {path.stem for path in (ROOT / folder).glob("[!_]*.py")}
    assert files - set(words) == set(), f"add these to the docstring of {folder}/__init__.py"


def paths_in(cell):
    """A bare name lies beside the first."""
    first, *others = re.findall(r"`(.*?)`", cell)
    return [first, *(name if "/" in name else f"{Path(first).parent}/{name}" for name in others)]


def size_of(cell):
    files = [
        file
        for path in paths_in(cell)
        for found in ROOT.glob(path)
        for file in ([found] if found.is_file() else found.rglob("*.py"))
    ]
    assert files, cell
    return round(sum(len(file.read_text().splitlines()) for file in files), -2)


def test_every_part_is_listed_with_about_its_size():
    parts = PART.findall(PAGE.read_text())
    listed = {path for cell, _ in parts for path in paths_in(cell)}
    folders = {
        str(file.parent.relative_to(ROOT))
        for top in ("daemons", "minicondor")
        for file in (ROOT / top).glob("*/__init__.py")
    }
    assert folders - listed == set()
    sizes = {cell: int(size.replace(",", "")) for cell, size in parts}
    counted = {cell: size_of(cell) for cell in sizes}
    assert sizes == pytest.approx(counted, rel=0.15, abs=100), f"run: python -m {COMMAND}"


def names_defined_in(body, prefix=""):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield prefix + node.name
        elif isinstance(node, ast.ClassDef):
            yield from names_defined_in(node.body, f"{node.name}.")


def test_the_tour_names_functions_that_exist():
    steps = re.findall(r"^\|.*\| `([\w/]+\.py)` \| (`.*`) \|$", PAGE.read_text(), re.MULTILINE)
    assert len(steps) > 20
    missing = [
        f"{file}: {name}"
        for file, names in steps
        for name in re.findall(r"`(.*?)`", names)
        if name not in names_defined_in(ast.parse((ROOT / file).read_text()).body)
    ]
    assert missing == [], f"bring the tour in {PAGE.name} up to date"


def test_the_glossary_names_modules_that_exist():
    modules = re.findall(r"`([\w/]+\.py)`", (ROOT / "docs" / "glossary.md").read_text())
    assert len(modules) > 40
    assert [module for module in modules if not (ROOT / module).is_file()] == []


if __name__ == "__main__":
    counted = PART.sub(lambda row: f"| {row[1]} | {size_of(row[1]):,} |", PAGE.read_text())
    PAGE.write_text(GRAPH.sub(drawing(), counted))
