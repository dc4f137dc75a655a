"""Who is calling: tokens, capabilities, the pool's signing keys and a site's own logins."""
