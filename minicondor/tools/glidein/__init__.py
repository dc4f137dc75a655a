"""Growing a pool onto a cluster that another batch system runs."""
