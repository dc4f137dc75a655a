"""The process in which a real pool's policy runs: a line of JSON in, and a line out."""

import io
import math
import os
import signal
import sys

import msgspec

from .loading import PolicyFailed, load_policy
from .runner import LOADING_TIMEOUT, Answer, job_attributes
from .snapshot import Snapshot, decide

MAX_OUTPUT = 10_000


def main(name: str, timeout: float) -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr = printed = io.StringIO()

    def send(answer: Answer) -> None:
        signal.alarm(0)
        answer.output = printed.getvalue()[:MAX_OUTPUT].encode(errors="replace").decode()
        answer.error = answer.error.encode(errors="replace").decode()
        printed.truncate(printed.seek(0))
        answers.write(msgspec.json.encode(answer) + b"\n")
        answers.flush()

    # The alarm ends a policy that hangs after its negotiator has died.
    last_resort = math.ceil(min(timeout, 1e6) + LOADING_TIMEOUT)
    signal.alarm(last_resort)
    try:
        policy = load_policy(name)
    except PolicyFailed as error:
        send(Answer(error=str(error)))
        return
    send(Answer(job_attributes(policy)))
    for line in requests:
        signal.alarm(last_resort)
        try:
            send(Answer(decisions=decide(policy, msgspec.json.decode(line, type=Snapshot))))
        except PolicyFailed as error:
            send(Answer(error=str(error)))


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
