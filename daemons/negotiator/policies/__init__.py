"""Scheduling policies: a class of your own that makes the negotiator's choices.

    the protocol        protocol (start here), built_in, loading
    in a negotiator     policy_cycle, snapshot
    running one safely  runner, policy_process, thread_runner

None of this is imported unless NEGOTIATOR_POLICY is set.
"""
