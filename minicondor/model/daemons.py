"""The daemons that a master can run."""

MANAGED_DAEMONS = ("collector", "schedd", "startd", "negotiator", "gateway")
"""They stop in the opposite order: the schedd stops after the startd, to record the evictions."""
