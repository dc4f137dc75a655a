"""What every daemon stands on: its Host, sessions, advertising, storage and supervision.

Start with `host`.

    the Host        host, families, running
    connections     channel, session, dialling, serving, relay, tunnels, listing
    who is calling  gate, strangers, issuer, deputy
    being a daemon  advertising, supervision, leaving, database, tracing, tasks
    shared terms    leases, confinement, scratch
"""
