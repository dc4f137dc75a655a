"""The master keeps this host's daemons running."""
