"""Logging in with a site's own credentials. Nothing here is imported until somebody does.

adapter       what a method must provide, and why a login cannot be relayed
kerberos, munge, scitokens, x509
              one method each: the client's half, and the server's
inner_tls     a TLS session inside the login, for certificates and bearer tokens
issuer_keys   the public keys of a SciTokens issuer
map_file      CERTIFICATE_MAPFILE: from the name that a method proved to an identity
validation    what `minicondor up` warns of
"""
