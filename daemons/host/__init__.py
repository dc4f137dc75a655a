"""The Host: the protocols through which a daemon reaches the world. Start with `interface`."""
