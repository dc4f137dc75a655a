"""Users' credentials for other services. The schedd imports this when it first needs one.

credmon   what the schedd calls: store, list, delete, check, and give to a job
store     the files
refresh   the program that trades a refresh token for an access token
"""
