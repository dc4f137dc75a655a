import subprocess
import sys

import pytest

from minicondor.atomic import replace_file

PROGRAM = """
import signal
from minicondor.tools.stop_signals import Stopped, interruptible
try:
    with interruptible():
        try:
            {body}
        finally:
            print("unwinding")
except Stopped as stop:
    signal.raise_signal(signal.SIGTERM)
    print(stop.exit_status)
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.raise_signal(number)
print("cleaned up")
"""


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("signal.raise_signal(signal.SIGHUP)", "unwinding\n129\ncleaned up\n"),
        ("pass", "unwinding\ncleaned up\n"),
    ],
)
def test_only_the_first_signal_inside_the_block_interrupts(body, said):
    program = PROGRAM.format(body=body)
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == said


def test_a_stop_while_a_file_is_replaced_leaves_only_the_old_one(tmp_path, monkeypatch):
    def stop(_):
        raise KeyboardInterrupt

    replace_file(path := tmp_path / "record", "old")
    monkeypatch.setattr("os.fsync", stop)
    with pytest.raises(KeyboardInterrupt):
        replace_file(path, "new", sync=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
