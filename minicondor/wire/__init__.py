"""The protocol between daemons and tools. Nothing here does any I/O.

transport    address, gateway_address, frames, codec, message, handshake, methods, exchange, ccb
a job's way  queue, collector, negotiation, claims, spawn_args, runs, files
the rest     admin_commands, analysis, chirp, credentials, event_stream, grid, job_access, oauth,
             public_files, results, trace
"""
