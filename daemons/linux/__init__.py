"""The real Host: TCP and TLS, the spawner, threads, cgroups and processes."""
