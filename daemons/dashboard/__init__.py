"""The dashboard: a read-only page on a pool. It is a client like any tool, and no pool needs it."""
