import subprocess
import sys

# A tracker makes its process a subreaper, so it gets a process of its own.
PROGRAM = """
import subprocess
from minicondor.daemons.host.process_families import Limits
from minicondor.daemons.linux.jobs.process_trackers import TreeTracker

tracker = TreeTracker(set(), 1, Limits(), [])
with subprocess.Popen("cat", stdin=subprocess.PIPE) as job:
    tracker.started(job.pid)
    while tracker.has_run():
        tracker.measure()
    with subprocess.Popen("cat", stdin=subprocess.PIPE) as guest:
        tracker.started(guest.pid)
        print(tracker.has_run(), tracker.measure().processes)
"""


def test_an_idle_family_is_measured_again_when_a_guest_joins_it():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True) == "True 2\n"
