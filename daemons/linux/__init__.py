"""The real Host: TCP and TLS, the spawner, threads, cgroups and processes.

Start with `birth`, which builds it.

    daemons         spawner, processes, watchdog, exits, log
    the network     network, tls_stream
    users           accounts, disk, lodgers
    jobs            families, family, spawning, guests, asking, namespaces
    their limits    tracking, metering, cgroups, delegation
"""
