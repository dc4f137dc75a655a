"""Which attributes a set of ads has, and which names each refers to in any of them."""

from .attributes import Attributes
from .program import Program


class AttributeIndex:
    """Names are in lower case. Nothing is forgotten, so it errs on the side of too many."""

    def __init__(self) -> None:
        self.defined: set[str] = set()
        self.references: dict[str, set[str]] = {}

    def learn(self, ad: Attributes) -> None:
        attributes = ad._visible()
        self.defined.update(attributes)
        for name, value in attributes.items():
            if isinstance(value, Program):
                self.references.setdefault(name, set()).update(value.references)
