"""Slips in an expression that is well formed. Each would leave a job idle, with no reason given."""

from collections.abc import Container, Iterator

from minicondor.classad import ExprTree, tree
from minicondor.submit.vocabulary import ATTRIBUTES
from minicondor.words import did_you_mean

_HOLD_TEXT = ("arch", "machine", "name", "opsys", "opsysandver", "opsysname", "opsysshortname")


def unknown_functions(expression: ExprTree) -> Iterator[str]:
    called = [node.function for node in _nodes(expression) if isinstance(node, tree.Call)]
    if not called:
        return
    from minicondor.classad.functions import BUILTINS  # slow to import

    for name in called:
        if name.lower() not in BUILTINS:
            hint = did_you_mean(name, list(BUILTINS))
            yield f"calling it gives error, because no function is named {name}{hint}"


def doubtful_names(expression: ExprTree, of_the_job: Container[str]) -> Iterator[str]:
    """Slots may have any attribute, so only what is close to a usual one is reported."""
    unknown = {key for key in expression.references() - ATTRIBUTES.keys() if key not in of_the_job}
    for node in _nodes(expression) if unknown else ():
        match node:
            case tree.Chain((left, tree.Name(word)), ("==" | "!=" | "is" | "isnt",)):
                if _name(left).lower() in _HOLD_TEXT and word.lower() in unknown:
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
