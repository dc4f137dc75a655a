"""The trace: how a host stores it, and how one job's story is picked out of it and told."""
