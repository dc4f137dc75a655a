"""Who is calling: tokens, capabilities and the pool's signing keys."""
