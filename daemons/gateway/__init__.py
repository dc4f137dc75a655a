"""The gateway: HTCondor's own clients on one side, this pool's collector and schedd on the other.

`cedar` is HTCondor's wire format, with no I/O, and `line` carries it. `handshake` finds out which
user is calling, and `proxy` then speaks to our daemons as that user. `gateway` has the table of
commands, and `client_config` the file that tells clients where to call.
"""
