"""The dashboard: a read-only page on a pool. It is a client like any tool, and no pool needs it.

serving     dashboard (start here), serving, access_control, routes, pool_client
views       overview, queue, jobs, reports, timeline, dags, usage_history, playground, metrics
"""
