"""The plugin for s3:// URLs. It needs the `s3` extra.

The keys are those that the job names in `aws_access_key_id_file` and its kin. Without them requests
are anonymous: whatever credentials the execute host has of its own are not the job's to use.
"""

import functools
import os
import re
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import boto3
import boto3.exceptions
import botocore
import botocore.config
import botocore.exceptions

from minicondor.classad import ClassAd, parseOne
from minicondor.files.plan import S3_CREDENTIALS
from minicondor.plugins import Plugin
from minicondor.plugins.credentials import credential_file
from minicondor.plugins.proxies import bypasses_proxy
from minicondor.plugins.retries import RETRIED_STATUSES, Retrier, TransientError, connection_failure

_AT_AMAZON = re.compile(r"(?P<bucket>.+)\.s3[.-](?:(?P<region>[\w-]+)\.)?amazonaws\.com")
_CONNECTION_ERRORS = (
    botocore.exceptions.ConnectionError,
    botocore.exceptions.HTTPClientError,
    boto3.exceptions.RetriesExceededError,
)
_CHANGED = "the object changed while it was read"


class Location(NamedTuple):
    bucket: str
    key: str
    endpoint: str | None = None
    region: str | None = None


def locate(url: str, endpoint: str | None) -> Location:
    """Read `s3://BUCKET/KEY`, `s3://BUCKET.s3.REGION.amazonaws.com/KEY` or `s3://HOST/BUCKET/KEY`."""
    first, _, key = unquote(url.partition("://")[2]).partition("/")
    if endpoint or not re.search("[.:]", first):
        return Location(first, key, endpoint)
    if amazon := _AT_AMAZON.fullmatch(first):
        return Location(amazon["bucket"], key, region=amazon["region"])
    bucket, _, key = key.partition("/")
    return Location(bucket, key, f"https://{first}")


class S3Plugin(Plugin):
    schemes = ("s3",)

    def __init__(self) -> None:
        self._retrier = Retrier()

    def download(self, url: str, path: Path) -> None:
        def get(client: Any, bucket: str, key: str) -> None:
            # A large object comes in parts, and only a recent boto3 checks that they match.
            before = client.head_object(Bucket=bucket, Key=key).get("ETag")
            client.download_file(bucket, key, str(path))
            if client.head_object(Bucket=bucket, Key=key).get("ETag") != before:
                raise TransientError(_CHANGED, few_retries=True)

        self._with_retries(url, get)

    def upload(self, path: Path, url: str) -> None:
        self._with_retries(url, lambda client, *place: client.upload_file(str(path), *place))

    def _with_retries(self, url: str, attempt: Callable[[Any, str, str], None]) -> None:
        place = locate(url, os.getenv("S3_ENDPOINT_URL"))
        client = _client(place.endpoint, place.region)
        server = client.meta.endpoint_url

        def classified() -> None:
            try:
                attempt(client, place.bucket, place.key)
            except _CONNECTION_ERRORS as error:
                raise connection_failure(server, error) from None
            except Exception as error:
                # boto3 wraps the server's answer in errors of several kinds.
                answer = (
                    getattr(error, "response", None)
                    or getattr(error.__context__, "response", None)
                    or {}
                )
                status = answer.get("ResponseMetadata", {}).get("HTTPStatusCode")
                if status == HTTPStatus.PRECONDITION_FAILED:
                    raise TransientError(_CHANGED, few_retries=True) from None
                if status in RETRIED_STATUSES:
                    raise TransientError(
                        str(error), few_retries=status == HTTPStatus.INTERNAL_SERVER_ERROR
                    ) from None
                raise

        self._retrier.run(server, classified)


@functools.cache
def _client(endpoint: str | None, region: str | None) -> Any:
    key_id, secret, token = map(_credential, S3_CREDENTIALS.values())
    if bool(key_id) != bool(secret):
        raise ValueError("give both aws_access_key_id_file and aws_secret_access_key_file")
    ad_file = os.getenv("_CONDOR_JOB_AD")
    job = parseOne(Path(ad_file).read_text(errors="surrogateescape")) if ad_file else ClassAd()
    return boto3.client(
        "s3",
        endpoint_url=endpoint,
        region_name=region or job.text("AWSRegion", "us-east-1"),
        aws_access_key_id=key_id,
        aws_secret_access_key=secret,
        aws_session_token=token,
        config=botocore.config.Config(
            signature_version="s3v4" if key_id else botocore.UNSIGNED,
            defaults_mode="standard",
            proxies={} if endpoint and bypasses_proxy(endpoint) else None,
            request_checksum_calculation="when_required",  # all that many other servers take
        ),
    )


def _credential(name: str) -> str | None:
    return file.read_text().strip() if (file := credential_file(name)) else None


if __name__ == "__main__":
    S3Plugin().main()
