"""One Globus transfer, from its submission to its end, on globus-sdk."""

import contextlib
import time
import uuid
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import unquote

import globus_sdk
import msgspec
from globus_sdk.transport import RetryConfig

from minicondor.errors import MinicondorError
from minicondor.plugins.credentials import bearer_token, split_prefix
from minicondor.plugins.proxies import proxy_for
from minicondor.plugins.retries import RETRIED_STATUSES, Retrier, TransientError, connection_failure

FIRST_POLL, MAX_POLL = 0.25, 30.0
_NEEDS_A_PERSON = ("PERMISSION_DENIED", "FILE_NOT_FOUND")
"""Faults that Globus would go on retrying until the task's deadline."""


class TaskFailed(MinicondorError):
    """The task is over, or was never made."""


class Place(NamedTuple):
    collection: str
    path: str
    handle: str = ""

    @classmethod
    def parse(cls, url: str) -> "Place":
        handle, url = split_prefix(url)
        scheme, _, rest = url.partition("://")
        collection, slash, path = rest.partition("/")
        with contextlib.suppress(ValueError):
            if scheme.lower() == "globus" and slash:
                return cls(str(uuid.UUID(collection)), f"/{unquote(path)}", handle)
        raise MinicondorError(f"write {url} as globus://COLLECTION/PATH, with a collection's UUID")


class TaskIds(msgspec.Struct):
    """What it takes to find the task again. The field names are a stored format."""

    submission_id: str = ""
    task_id: str = ""


class GlobusTask:
    def __init__(
        self,
        source: Place,
        destination: Place,
        ids: TaskIds,
        retrier: Retrier,
        save: Callable[[], None] = lambda: None,
    ) -> None:
        """`save` is called when `ids` has changed, before anything depends on that."""
        self._source = source
        self._destination = destination
        self._ids = ids
        self._retrier = retrier
        self._save = save
        self._credential = "_".join(filter(None, ("globus", source.handle or destination.handle)))
        self._client = globus_sdk.TransferClient(
            app_name="minicondor", retry_config=RetryConfig(max_retries=0)
        )
        session, server = self._client.transport.session, self._client.base_url
        session.trust_env = False  # or this host's .netrc would replace the job's token
        session.proxies = {"all": proxy} if (proxy := proxy_for(server)) else {}

    def run(self) -> dict[str, Any]:
        """Gives the task's document. After any error but TaskFailed, the task may be running."""
        if not self._ids.submission_id:
            self._ids.submission_id = self._call(self._client.get_submission_id)["value"]
            self._save()
        self._submit()
        pause = FIRST_POLL
        while True:
            task: dict[str, Any] = self._call(lambda: self._client.get_task(self._ids.task_id))
            if task["status"] == "SUCCEEDED":
                return task
            why = task.get("nice_status_short_description") or task.get("nice_status")
            if task["status"] == "FAILED":
                why = (task.get("fatal_error") or {}).get("description") or why
                raise TaskFailed(f"the Globus task {self._ids.task_id} failed: {why}")
            if task["status"] == "INACTIVE" or task.get("nice_status") in _NEEDS_A_PERSON:
                self.cancel()
                raise TaskFailed(f"the Globus task {self._ids.task_id} was cancelled: {why}")
            time.sleep(pause)
            pause = min(1.5 * pause, MAX_POLL)

    def cancel(self) -> None:
        if self._ids.submission_id:
            with contextlib.suppress(TaskFailed):
                self._submit()  # the one way to learn of a task whose acceptance was lost
        if self._ids.task_id:
            self._call(lambda: self._client.cancel_task(self._ids.task_id))

    def _submit(self) -> None:
        """Globus answers a submission id that it knows with the first task's id."""
        if self._ids.task_id:
            return
        source, destination = self._source, self._destination
        request = globus_sdk.TransferData(
            source.collection,
            destination.collection,
            label="minicondor",
            submission_id=self._ids.submission_id,
            sync_level="checksum",
            verify_checksum=True,
            fail_on_quota_errors=True,
            notify_on_succeeded=False,
        )
        request.add_item(source.path, destination.path)  # Globus sees whether it is a folder
        self._ids.task_id = self._call(lambda: self._client.submit_transfer(request))["task_id"]
        self._save()

    def _call(self, request: Callable[[], Any]) -> dict[str, Any]:
        answer: dict[str, Any] = {}

        def attempt() -> None:
            token = bearer_token(self._credential)
            self._client.authorizer = globus_sdk.AccessTokenAuthorizer(token)
            try:
                answer.update(request().data)
            except globus_sdk.NetworkError as error:
                raise connection_failure("Globus", error) from None
            except globus_sdk.GlobusAPIError as error:
                raise _failure(error, has_task=bool(self._ids.task_id)) from None

        self._retrier.run("Globus", attempt)
        return answer


def _failure(error: Any, *, has_task: bool) -> Exception:
    status = error.http_status
    problem = f"Globus answered {status} {error.code}: {error.message}"
    if status == HTTPStatus.UNAUTHORIZED:  # the starter may be about to renew the token
        return TransientError(f"{problem}; store a new token with mc_store_cred", few_retries=True)
    # A conflict is an earlier task on the same paths, which may be about to end.
    if status in (*RETRIED_STATUSES, HTTPStatus.CONFLICT):
        return TransientError(problem, few_retries=status == HTTPStatus.INTERNAL_SERVER_ERROR)
    if error.info.consent_required:
        scopes = " ".join(error.info.consent_required.required_scopes)
        problem += f"; store a token that has the scope {scopes}"
    may_still_run = has_task and status != HTTPStatus.NOT_FOUND
    return MinicondorError(problem) if may_still_run else TaskFailed(problem)
