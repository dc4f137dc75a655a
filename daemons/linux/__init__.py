"""The real Host. Start with `daemon/daemon_startup`, which builds it.

daemon/   daemon_startup, spawner, watchdog, log, network, tls_stream
jobs/     process_families, process_family, child_process, attached_process, namespaces,
          container_entry;
          their limits: process_trackers, idle_families, usage, cgroups, procfs;
          after a starter's death: claim_file, adoption
shared    accounts, disk, headroom, processes, process_exit
"""
