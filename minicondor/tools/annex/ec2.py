"""The calls to EC2. An annex is known only by its machines' tags, so no file can lose one."""

import contextlib
import math
import os
import pwd
import socket
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

from minicondor.errors import MinicondorError
from minicondor.extras import require
from minicondor.security.identities import pilot_host

TAG_PREFIX = "minicondor:"
DEFAULT_REGION = "us-east-1"
PAGE_SIZE = 1000
MAX_IDS_PER_CALL = 200
_CREDENTIAL_ERRORS = frozenset(
    {
        "AuthFailure",
        "InvalidClientTokenId",
        "RequestExpired",
        "ExpiredToken",
        "ExpiredTokenException",
    }
)
_CREDENTIAL_FIX = "check ~/.aws/credentials and AWS_PROFILE, or log in to AWS again"


class Ec2Error(MinicondorError):
    def __init__(self, text: str, code: str = "") -> None:
        super().__init__(text)
        self.code = code


class Labels(NamedTuple):
    """The tags of every machine. Each field's tag is TAG_PREFIX and its name."""

    annex: str
    started_by: str
    collector: str
    pilot: str
    """The pilot id of the token that the machine holds."""
    deadline: str


@dataclass(frozen=True)
class Machine:
    id: str
    region: str
    state: str
    type: str
    is_spot: bool
    labels: Labels

    @property
    def is_live(self) -> bool:
        """A stopped machine counts, since its disk costs money."""
        return self.state not in ("shutting-down", "terminated")

    @property
    def host(self) -> str:
        return pilot_host(self.labels.pilot, self.id)

    @property
    def deadline(self) -> float:
        return int(self.labels.deadline) if self.labels.deadline.isdecimal() else math.inf


@dataclass(frozen=True)
class MachineSpec:
    image: str
    type: str
    spot_price: str | None
    disk: int | None
    """GiB of the root volume."""
    key_name: str | None
    subnet: str | None
    security_groups: Sequence[str]
    tags: Mapping[str, str]


def this_user() -> str:
    """Who starts a machine. It tells apart the users of one AWS account, and needs no pool."""
    try:
        name = pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        name = str(os.geteuid())
    return f"{name}@{socket.gethostname()}"


class Ec2:
    """One region. Credentials, the default region and the endpoint are found as by `aws`."""

    def __init__(self, region: str | None, session: Any = None) -> None:
        require("boto3", "annex", "mc_annex")
        import boto3
        from botocore.config import Config

        self.region = region or DEFAULT_REGION
        with self._errors("connect"):
            self._session = session or boto3.Session()
            self.region = region or self._session.region_name or DEFAULT_REGION
            # A retry repeats the request as it was, with its ClientToken.
            config = Config(connect_timeout=10, retries={"mode": "standard"})
            self._client = self._session.client("ec2", self.region, config=config)

    def all_regions(self) -> list["Ec2"]:
        with self._errors("list the regions, which -aws-region would spare"):
            names = [each["RegionName"] for each in self._client.describe_regions()["Regions"]]
        return [Ec2(name, self._session) for name in sorted(names)]

    def machines(self, annex: str | None) -> list[Machine]:
        """Those that were terminated in about the last hour too."""
        tag = f"{TAG_PREFIX}annex"
        name, value = (f"tag:{tag}", annex) if annex else ("tag-key", tag)
        with self._errors("list the machines"):
            pages = self._client.get_paginator("describe_instances").paginate(
                Filters=[{"Name": name, "Values": [value]}],
                PaginationConfig={"PageSize": PAGE_SIZE},
            )
            return [self._machine(each) for each in pages.search("Reservations[].Instances[]")]

    def volumes(self, spec: MachineSpec) -> list[dict[str, Any]]:
        """The image's volumes, each deleted with its machine even if the image would keep it."""
        with self._errors(f"look up the image {spec.image}"):
            images = self._client.describe_images(ImageIds=[spec.image])["Images"]
        if not images:
            raise Ec2Error(f"{self.region} has no image {spec.image}; each region has its own ids")
        if images[0].get("Platform", "").lower() == "windows":  # it would never learn its deadline
            raise Ec2Error(f"{spec.image} is a Windows image; name a Linux one with cloud-init")
        volumes = []
        for mapping in images[0]["BlockDeviceMappings"]:
            if ebs := mapping.get("Ebs"):
                is_root = mapping["DeviceName"] == images[0]["RootDeviceName"]
                size = spec.disk if is_root and spec.disk else ebs["VolumeSize"]
                ebs = {"DeleteOnTermination": True, "VolumeSize": size}
                volumes.append({"DeviceName": mapping["DeviceName"], "Ebs": ebs})
        return volumes

    def start(
        self,
        spec: MachineSpec,
        volumes: list[dict[str, Any]],
        count: int,
        labels: Labels,
        user_data: str,
        client_token: str,
    ) -> list[Machine]:
        """All of them or none, in one call that also sets the tags."""
        own = {TAG_PREFIX + name: value for name, value in labels._asdict().items()}
        tags = {"Name": f"annex {labels.annex}", **spec.tags, **own}
        pairs = [{"Key": key, "Value": value} for key, value in tags.items()]
        spot = {
            "MaxPrice": spec.spot_price,
            "SpotInstanceType": "one-time",  # a persistent request would start the machine again
            "InstanceInterruptionBehavior": "terminate",
        }
        optional = {
            "KeyName": spec.key_name,
            "SubnetId": spec.subnet,
            "SecurityGroupIds": list(spec.security_groups),
            "InstanceMarketOptions": spec.spot_price
            and {"MarketType": "spot", "SpotOptions": spot},
        }
        with self._errors("start the machines"):
            started = self._client.run_instances(
                ImageId=spec.image,
                InstanceType=spec.type,
                MinCount=count,
                MaxCount=count,
                ClientToken=client_token,
                UserData=user_data,
                InstanceInitiatedShutdownBehavior="terminate",
                MetadataOptions={"HttpEndpoint": "enabled", "HttpTokens": "required"},
                BlockDeviceMappings=volumes,
                TagSpecifications=[
                    {"ResourceType": kind, "Tags": pairs} for kind in ("instance", "volume")
                ],
                **{name: value for name, value in optional.items() if value},
            )
        return [self._machine(each, labels) for each in started["Instances"]]

    def terminate(self, machines: Sequence[Machine]) -> None:
        """One machine that cannot be ended fails the whole call, so the rest are then tried."""
        errors = []
        ids = [machine.id for machine in machines]
        batches = [ids[at : at + MAX_IDS_PER_CALL] for at in range(0, len(ids), MAX_IDS_PER_CALL)]
        while batches:
            batch = batches.pop()
            try:
                with self._errors(f"end {batch[0] if len(batch) == 1 else 'the machines'}"):
                    self._client.terminate_instances(InstanceIds=batch)
            except Ec2Error as error:
                if len(batch) > 1 and error.code and error.code not in _CREDENTIAL_ERRORS:
                    batches += [[id] for id in batch]
                else:
                    errors.append(str(error))
        if errors:
            raise Ec2Error("\n".join(errors))

    def _machine(self, instance: Mapping[str, Any], labels: Labels | None = None) -> Machine:
        tags = {tag["Key"]: tag["Value"] for tag in instance.get("Tags", ())}
        return Machine(
            instance["InstanceId"],
            self.region,
            instance["State"]["Name"],
            instance["InstanceType"],
            instance.get("InstanceLifecycle") == "spot",
            labels or Labels(*(tags.get(TAG_PREFIX + name, "") for name in Labels._fields)),
        )

    @contextlib.contextmanager
    def _errors(self, action: str) -> Iterator[None]:
        from botocore import exceptions, parsers

        failed = f"EC2 in {self.region}: cannot {action}"
        try:
            yield
        except exceptions.ClientError as error:
            code, text = (error.response["Error"].get(key, "") for key in ("Code", "Message"))
            fix = f"; {_CREDENTIAL_FIX}" if code in _CREDENTIAL_ERRORS else ""
            raise Ec2Error(f"{failed}: {text} ({code}){fix}", code) from None
        except exceptions.NoCredentialsError as error:
            raise Ec2Error(f"{failed}: {error}; {_CREDENTIAL_FIX}") from None
        except (exceptions.BotoCoreError, parsers.ResponseParserError, ValueError) as error:
            raise Ec2Error(f"{failed}: {error}") from None


def machines_in(regions: Sequence[Ec2], annex: str | None) -> tuple[list[Machine], list[str]]:
    """Also returns the errors. A region that fails does not hide the others' machines."""
    machines, errors = [], []
    with ThreadPoolExecutor(len(regions) or 1) as threads:
        for listing in [threads.submit(region.machines, annex) for region in regions]:
            try:
                machines += listing.result()
            except Ec2Error as error:
                errors.append(str(error))
    return machines, errors
