"""Connections between daemons. The protocol itself, with no I/O, is in `minicondor.wire`.

client, server   open and accept connections, and run the handshake
channel          frames over a stream
session          many requests at once on an authenticated connection
relay            forwards a request to another daemon
query_results    sends long answers in parts
ccb_client       lets clients reach a daemon behind a firewall
"""
