"""The trace: how a host stores it, and how one job's steps are selected from it and shown.

storing     ring_buffer, line_format, redaction
reading     selection, job_trace, events
showing     diagram, svg, summaries
"""
