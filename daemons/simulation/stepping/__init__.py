"""Stepping through a simulation, going back in it, and replay files.

One seed and one list of actions give one history. So going back is starting again, and a replay
file is the seed and that list.

    for tests           methods (start here)
    running             driver, actions, folder_changes
    looking             steps, code_locations, daemon_state
    replay files        recording, confinement
"""
