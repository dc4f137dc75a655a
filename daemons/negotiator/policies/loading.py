"""From a policy's name to the policy, and from its exceptions to a message."""

import importlib
import sys
import traceback
import types
from pathlib import Path
from typing import Any

from minicondor.errors import MinicondorError
from minicondor.words import did_you_mean

from .built_in import BUILT_IN
from .protocol import Policy

PolicySource = str | Path | type | Policy
"""A built-in name, `FILE.py`, `FILE.py:Class`, `module:Class`, a class, or an instance."""


class PolicyFailed(MinicondorError):
    """It raised. It may do better in the next cycle."""


class PolicyLost(PolicyFailed):
    """It could not be loaded, or it hung or crashed. It is not called again."""


def load_policy(source: PolicySource) -> Policy:
    try:
        found: Any = _find(str(source)) if isinstance(source, str | Path) else source
        policy: Policy = found() if isinstance(found, type) else found
    except PolicyLost:
        raise
    except (Exception, SystemExit) as error:
        raise PolicyLost(f"it cannot be loaded: {describe_error(error)}") from None
    if not callable(getattr(policy, "negotiate", None)):
        raise PolicyLost(f"{type(policy).__name__} has no method `negotiate(self, pool)`")
    return policy


def describe_error(error: BaseException) -> str:
    """With the innermost line of the policy's own."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not _is_ours(frame.filename)]
    place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
    return f"{type(error).__name__}{place}: {error}"[:1000]


def _is_ours(file: str) -> bool:
    ours = Path(__file__).parents[2], Path(traceback.__file__).parent
    return file.startswith("<frozen") or any(map(Path(file).is_relative_to, ours))


def _find(name: str) -> object:
    if name in BUILT_IN:
        return BUILT_IN[name]
    where, _, wanted = (name, "", "") if name.endswith(".py") else name.rpartition(":")
    if not where:
        guess = did_you_mean(name, list(BUILT_IN))
        forms = f"; give FILE.py, FILE.py:Class, module:Class or one of {', '.join(BUILT_IN)}"
        raise PolicyLost(f"no policy is called {name!r}{guess or forms}")
    module = load_file(Path(where)) if where.endswith(".py") else importlib.import_module(where)
    if wanted:
        return getattr(module, wanted)
    classes = [each for each in vars(module).values() if isinstance(each, type)]
    own = [c for c in classes if c.__module__ == module.__name__ and hasattr(c, "negotiate")]
    if len(own) != 1:
        advice = f"name one, as in {where}:{own[0].__name__}" if own else "it needs one"
        raise PolicyLost(f"{where} has {len(own)} classes with a method `negotiate`; {advice}")
    return own[0]


def load_file(path: Path) -> types.ModuleType:
    """Always from its present text, since a cached copy can outlast a quick edit."""
    module = types.ModuleType(f"minicondor_loaded_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look for it there
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
