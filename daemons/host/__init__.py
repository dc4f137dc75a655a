"""The Host: the protocols through which a daemon reaches the world.

Start with `interface`. `process_families` is the part that runs jobs; `tracing` writes the trace.
"""
