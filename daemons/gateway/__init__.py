"""The gateway translates between HTCondor's own clients and this pool. Start with `gateway`.

CEDAR        cedar (the format, with no I/O), connection, handshake
commands     queries, actions, queue_management (with transaction and job_translation)
our side     proxy calls our daemons as the user; client_config tells clients our address
"""
