"""The plugin for s3:// URLs. It needs `pip install minicondor[s3]`.

The keys are those that the job names in `aws_access_key_id_file` and its kin. Without them requests
are anonymous: whatever credentials the execute host has of its own are not the job's to use.
"""

import functools
import os
import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import boto3
import botocore
import botocore.config

from minicondor.classad import ClassAd, parseOne
from minicondor.files.plan import S3_CREDENTIALS
from minicondor.plugins import Plugin

_AT_AMAZON = re.compile(r"(?P<bucket>.+)\.s3[.-](?:(?P<region>[\w-]+)\.)?amazonaws\.com")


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

    def download(self, url: str, path: Path) -> None:
        place = locate(url, os.getenv("S3_ENDPOINT_URL"))
        _client(place.endpoint, place.region).download_file(place.bucket, place.key, str(path))

    def upload(self, path: Path, url: str) -> None:
        place = locate(url, os.getenv("S3_ENDPOINT_URL"))
        _client(place.endpoint, place.region).upload_file(str(path), place.bucket, place.key)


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
            request_checksum_calculation="when_required",  # all that many other servers take
        ),
    )


def _credential(name: str) -> str | None:
    folder = os.getenv("_CONDOR_CREDS")
    return file.read_text().strip() if folder and (file := Path(folder, name)).exists() else None


if __name__ == "__main__":
    S3Plugin().main()
