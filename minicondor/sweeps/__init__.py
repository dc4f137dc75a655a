"""What became of many jobs, and running the failed ones again.

report        counts, groups of failures, and time and memory against the requests
rerun         new jobs from the ads of old ones
job_changes   `request_memory=4G` and its like, as changes to an ad
"""
