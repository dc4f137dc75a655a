"""Authentication and authorization, with no networking.

who      identities, tokens, capabilities, invitations, revocation
may do   levels, authorization
stored   keys, token_files, private_files, tls
"""
