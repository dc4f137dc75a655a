"""The tools for tokens.

create  fetch  list   mc_token_create, mc_token_fetch and mc_token_list
request               mc_token_request, mc_token_request_list and mc_token_request_approve
store_cred            mc_store_cred
ping                  mc_ping
flags                 the flags that they share
"""
