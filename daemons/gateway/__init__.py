"""The gateway translates between HTCondor's own clients and this pool. Start with `gateway`.

CEDAR        cedar and encryption (the format, with no I/O), connection, file_transfer
who calls    handshake, idtokens; commands says what they may ask of which daemon
requests     command_ads has what many commands share
the queue    queries, actions, spooling, dag_control, job_sets
submitting   queue_management, transaction, job_translation, job_factory
the pool     pool_ads, priorities, admin_commands
our side     proxy calls our daemons as the user; client_config tells clients our address
"""
