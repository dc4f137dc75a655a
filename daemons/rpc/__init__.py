"""Connections between daemons. The protocol itself, with no I/O, is in `minicondor.wire`.

client, server   open and accept connections, and run the handshake
channel          frames over a stream
connection       the sessions that share a channel
connection_pool  one connection to each address, for a daemon with many claims
session          many requests at once, under one credential
relay            forwards a request to another daemon
query_results    sends long answers in parts
ccb_client       lets clients reach a daemon behind a firewall
"""
