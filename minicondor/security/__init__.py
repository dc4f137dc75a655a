"""Signing keys, IDTOKENS, capabilities, and what each identity may do."""
