"""The collector holds every daemon's ads. Start with `collector`.

ads          ad_commands, ad_store, offline
tokens       invitations, pilot_tokens, token_requests
forwarding   ccb_server, forwarded_requests
"""
