"""The tools that show and administer a pool."""
