"""A pilot on an EC2 machine: its name, and the watches on its spot notice and on the pool."""

import contextlib
import os
import select
import threading
import time

import httpx

from minicondor.config import PoolFolder
from minicondor.errors import MinicondorError
from minicondor.htcondor.remote import connect_with_token
from minicondor.security.identities import annex_of, pilot_host
from minicondor.security.tokens import Token
from minicondor.tools.glidein.pilot_config import PilotConfig
from minicondor.tools.glidein.site import SHUTDOWN_MARGIN, Site
from minicondor.wire.address import Address
from minicondor.wire.message import Refused

METADATA_ENDPOINT = "http://169.254.169.254"
METADATA_ATTEMPTS = 5
METADATA_TIMEOUT = 2
SPOT_POLL_INTERVAL = 5
"""Seconds. It is what AWS advises for the spot notice, which comes two minutes ahead."""
MAX_POOL_SILENCE = 600
RECONNECT_DELAY = 2


def annex_site(id: str, config: PilotConfig, token: Token) -> Site:
    instance, left = _instance_id(), token.claims.expires - time.time()
    end = token.claims.expires - min(SHUTDOWN_MARGIN, left / 4)
    site = Site(
        pilot_host(id, instance),
        last_start=end,
        shutdown_time=end,
        attributes={"AnnexName": annex_of(id), "EC2InstanceID": instance},
        requirements=("TARGET.MayUseAWS =?= true",),
    )
    # Each has a thread, so that a collector that hangs cannot delay the spot notice.
    for watch in (_await_interruption, lambda: _await_loss_of_pool(config, token)):
        threading.Thread(target=lambda w=watch: site.reasons_to_leave.put(w()), daemon=True).start()
    return site


def _instance_id() -> str:
    for _ in range(METADATA_ATTEMPTS):
        try:
            return _metadata("instance-id")
        except httpx.HTTPError as error:
            problem = str(error)
        time.sleep(1)
    raise MinicondorError(f"cannot get this machine's id from EC2's metadata service: {problem}")


def _await_interruption() -> str:
    while True:
        with contextlib.suppress(httpx.HTTPError):  # the answer is 404 until there is a notice
            _metadata("spot/instance-action")
            return "EC2 is taking this spot machine back"
        time.sleep(SPOT_POLL_INTERVAL)


def _metadata(path: str) -> str:
    """By IMDSv2, which wants a session token first. No proxy can reach the service."""
    endpoint = os.environ.get("AWS_EC2_METADATA_SERVICE_ENDPOINT", METADATA_ENDPOINT)
    with httpx.Client(base_url=endpoint, timeout=METADATA_TIMEOUT, trust_env=False) as service:
        lifetime = {"X-aws-ec2-metadata-token-ttl-seconds": "60"}
        session = service.put("latest/api/token", headers=lifetime).raise_for_status().text
        headers = {"X-aws-ec2-metadata-token": session}
        return service.get(f"latest/meta-data/{path}", headers=headers).raise_for_status().text


def _await_loss_of_pool(config: PilotConfig, token: Token) -> str:
    address, no_pool = Address.parse(config.collector), PoolFolder(os.devnull)
    max_silence, last_answer = min(config.idle, MAX_POOL_SILENCE), time.monotonic()
    while True:
        try:
            with connect_with_token("collector", address, no_pool, only=token) as collector:
                last_answer = time.monotonic()
                # The collector closes the connection when it stops, or when the token is revoked.
                select.select([collector.stream], [], [], max_silence / 10)
        except (MinicondorError, OSError) as error:
            # Other refusals may pass, as when the collector is flooded.
            if isinstance(error, Refused) and "was revoked" in str(error):
                return "the annex's token was revoked"
            if time.monotonic() - last_answer > max_silence:
                return f"the pool is gone ({error})"
        time.sleep(RECONNECT_DELAY)
