"""The startd offers a machine's slots to the pool, and supervises the claims on them.

Start with `startd`, then `state/transitions`.

    state/          the slots' state machine and policy (PREEMPT, SUSPEND, drains), with no I/O
    resources       resources, inventory, gpus, cuda_devices
    slots           slot_types, machine (slots, claims and ads)
    ad attributes   machine_attributes, platform_attributes, isolation_attributes, health_check,
                    cron, cron_ads
    claims          claim_requests (dynamic slots, preemption), claim_manager, claim_ids, job_users
    their number    claim_index (running totals), host_limits (processes, files, memory)
    the rest        admin_commands (mc_drain, reservations), store
"""
