"""The job event log, in HTCondor's format.

`events` turns what happened into text, `writer` appends that text exactly once, and `reader`
follows a log, whoever wrote it. `job_status` says what an event means for its job. An event is a
header line, indented details and a line of three dots, so a reader can always find where the next
one starts.
"""
