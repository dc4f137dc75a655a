"""The tools that submit, list and act on jobs."""
