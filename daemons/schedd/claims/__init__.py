"""How the schedd gets slots and runs jobs on them, from the top down:

negotiation       answers the negotiator; schedd_ads and flocking say where and what
demand_pages      keeps a cycle small however many autoclusters there are
claim_requests    turns matches into claims, as fast as claim_pacing allows
parallel_claims   does that for a parallel job: all its slots, or none
local_universe    makes claims that have no startd
claim_manager     holds every claim, and takes what shadows say
claim_driver      one claim's life: its lease, its shadow and its runs
run_exchanges     its messages about each run, and sending the next job ahead
shadows           the shadow processes, and which claims each serves
claim_reuse       picks a claim's next job; start_throttle and transfer_queue make it wait
"""
