"""What crosses a connection: messages, frames and the handshake. Nothing here does any I/O.

the transport   frames, codec, message, handshake, address, broker
one job's way   queue, collector, negotiation, claims, spawn_args, runs, files
the rest        administration, analysis, chirp, credentials, trace, visits
"""
