"""The daemons, and the hosts, real and simulated, that they run on."""
