"""Ads as text. Layouts are HTCondor's, because scripts cut them by column and by word.

table           columns, dates and durations
batches         mc_q's default table
job_tables      mc_q's and mc_history's tables with a row for each job
status_tables   mc_status's tables
progress        mc_watch_q's progress bars
output          the flags that replace a table; -long, -json and -xml
autoformat      -af and -format
"""
