"""Driving container runtimes. The startd tries them out, and the starter runs jobs with them."""
