"""What a schedd does only for pools that ask for it. A first reading can skip this folder.

services         starts the rest, and is all that `schedd.py` sees
children         keeps their processes running
grid_managers    the grid universe and the job router, with `state.grid_attempts`
publishing       passing events on to a broker, with `store.event_stream`
public_folders   public input files
credentials      `mc_store_cred`, and the tokens of jobs with `use_oauth_services`
"""
