"""The mc_token_ commands."""
