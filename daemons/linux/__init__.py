"""The real Host. Start with `daemon/daemon_startup`, which builds it.

daemon/   daemon_startup, spawner, watchdog, log, network, tls_stream
jobs/     process_families, process_family, child_process, attached_process, namespaces;
          adoption, claim_file, procfs; their limits: process_trackers, usage, cgroups
shared    accounts, disk, headroom, processes, process_exit
"""
