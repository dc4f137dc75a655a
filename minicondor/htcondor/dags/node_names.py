"""The name that a layer's node has in the DAG file."""

import abc
from dataclasses import dataclass

from minicondor.htcondor.dags.exceptions import CannotInvertFormat, LayerNameContainsSeparator

DEFAULT_SEPARATOR = ":"


class NodeNameFormatter(abc.ABC):
    @abc.abstractmethod
    def generate(self, layer_name: str, node_index: int) -> str: ...

    @abc.abstractmethod
    def parse(self, node_name: str) -> tuple[str, int]:
        """Undoes `generate`, for reading a rescue file."""


@dataclass
class SimpleFormatter(NodeNameFormatter):
    """Names such as `align:5`."""

    separator: str = DEFAULT_SEPARATOR
    index_format: str = "{:d}"
    offset: int = 0

    def generate(self, layer_name: str, node_index: int) -> str:
        if self.separator in layer_name:
            raise LayerNameContainsSeparator(
                f"the name {layer_name!r} has the separator {self.separator!r}; change one of them"
            )
        name = f"{layer_name}{self.separator}{self.index_format.format(node_index + self.offset)}"
        if self.parse(name) != (layer_name, node_index):
            raise CannotInvertFormat(f"{name!r} does not read back as node {node_index}")
        return name

    def parse(self, node_name: str) -> tuple[str, int]:
        layer, _, index = node_name.rpartition(self.separator)
        if not (layer and index.removeprefix("-").isdecimal()):
            raise CannotInvertFormat(
                f"{node_name!r} is not a layer's name, {self.separator!r} and a number"
            )
        return layer, int(index) - self.offset
