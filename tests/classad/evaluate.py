"""`evaluate.py MODULE MY TARGET`: each expression on standard input, as printed and as evaluated.

It is a program because importing `htcondor2` changes `classad2` for the rest of a process.
"""

import importlib
import json
import sys


def describe(library, value):
    if isinstance(value, list):
        return [describe(library, item) for item in value]
    if isinstance(value, library.ClassAd):
        return {name.lower(): describe(library, value[name]) for name in value}
    return f"{type(value).__name__} {value.name if isinstance(value, library.Value) else value!r}"


def main(module, my, target):
    library = importlib.import_module(module)
    if module == "classad2":
        import htcondor2  # noqa: F401  # switches on a pool's scoping rules and functions
    for text in json.load(sys.stdin):
        expression = library.ExprTree(text)
        printed = repr(expression)
        value = expression.eval(library.ClassAd(my), library.ClassAd(target))
        print(json.dumps([text, printed, describe(library, value)]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
