"""What building a DAG can raise, under HTCondor's names."""

from minicondor.errors import MinicondorError


class DAGsException(MinicondorError):
    pass


class CannotInvertFormat(DAGsException):
    pass


class DuplicateNodeName(DAGsException):
    pass


class IncompatibleGrouper(DAGsException):
    pass


class LayerNameContainsSeparator(DAGsException):
    pass


class NoRescueFileFound(DAGsException):
    pass


class OneToOneEdgeNeedsSameNumberOfVars(DAGsException):
    pass


class UnrecognizedWalkOrder(DAGsException):
    pass
