"""The vocabulary that tools and daemons share: jobs, slots and their states."""
