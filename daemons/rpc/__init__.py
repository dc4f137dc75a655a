"""Connections between daemons: dialing, serving, and requests within a session."""
