"""mc_token_request, and the commands with which an administrator answers it."""

import getpass
import os
import re
import sys
import time

from minicondor.config import load_config
from minicondor.errors import MinicondorError
from minicondor.htcondor.collector import Collector
from minicondor.htcondor.remote import call
from minicondor.security.tokens import Token
from minicondor.tools.cli import POOL_FLAG, Arguments, Command, Flag, UsageError
from minicondor.tools.tokens.flags import TOKEN_FLAGS, output_token, token_limits
from minicondor.wire.address import Address
from minicondor.wire.credentials import (
    ApprovePetition,
    Issued,
    ListPetitions,
    Pending,
    Petition,
    PetitionOnFile,
)
from minicondor.wire.handshake import token_request_id
from minicondor.wire.message import ConnectionLost

APPROVAL_TIMEOUT = 3600.0
MAX_POLL_INTERVAL = 5.0
_UNSUPPORTED = "debug name type"
_ID = Flag("r|eqid", "only the request with this id", "ID")

REQUEST = Command(
    "mc_token_request",
    summary="Ask a pool that does not know you for a token, and wait until it is approved.",
    flags=[
        Flag("i|dentity", "who you say you are; by default your login", "USER"),
        *TOKEN_FLAGS,
        POOL_FLAG,
    ],
    unsupported=_UNSUPPORTED,
)
LIST = Command(
    "mc_token_request_list",
    summary="List the requests for tokens that wait for approval.",
    flags=[_ID, POOL_FLAG],
    unsupported=f"{_UNSUPPORTED} json",
)
APPROVE = Command(
    "mc_token_request_approve",
    summary="Approve a request for a token. Take its id from the person who asked.",
    flags=[_ID, POOL_FLAG, Flag("y|es", "do not ask for confirmation; needs -reqid")],
    unsupported=_UNSUPPORTED,
)


@REQUEST.main
def main(args: Arguments) -> None:
    request = Petition(
        os.urandom(32), args.value("identity") or getpass.getuser(), *token_limits(args)
    )
    if not re.fullmatch(r"[!-~]{1,255}", request.identity):
        raise UsageError(f"{request.identity!r} is not an identity such as ada@lab.example")
    if not (address := Collector(args.value("pool")).peer.address):
        if not (place := load_config().text("COLLECTOR_HOST")):
            raise UsageError("name the pool with -pool; on its own host, use mc_token_fetch")
        address = Collector(place).peer.address
    assert address
    output_token(args, _await_token(address, request).reveal())


def _await_token(address: Address, request: Petition) -> Token:
    began, certificate = time.monotonic(), None
    while (waited := time.monotonic() - began) < APPROVAL_TIMEOUT:
        time.sleep(min(waited / 10 + 0.1, MAX_POLL_INTERVAL) if certificate else 0)
        try:
            connection, _, seen = call("collector", address)
            with connection:
                if certificate not in (None, seen):
                    raise MinicondorError(f"another server now answers at {address}; ask again")
                connection.send_message(request)
                answer = connection.receive_message(Issued, Pending)
        except ConnectionLost:
            if not certificate:
                raise
            continue
        if isinstance(answer, Issued):
            return Token.parse(answer.token.value.decode(errors="replace"))
        if not certificate:
            certificate, id = seen, token_request_id(request.nonce, seen)
            ask = f"Ask the pool's administrator to run: mc_token_request_approve -reqid {id}"
            print(f"Waiting. {ask}", file=sys.stderr, flush=True)
    raise MinicondorError("nobody approved the request within an hour; ask again")


@LIST.main
def list_main(args: Arguments) -> None:
    waiting = _pending_requests(args, Collector(args.value("pool")))
    print("\n".join(map(_describe, waiting)) or "No request is waiting.\n", end="")


@APPROVE.main
def approve_main(args: Arguments) -> int:
    if "yes" in args and "reqid" not in args:
        raise UsageError("anybody may ask for a token, so -yes needs -reqid")
    collector = Collector(args.value("pool"))
    if not (waiting := _pending_requests(args, collector)):
        raise MinicondorError("no request is waiting")
    approved = 0
    for request in waiting:
        print(_describe(request), end="")
        if "yes" not in args:
            print("To approve, type yes: ", end="", flush=True)
        if "yes" in args or sys.stdin.readline().strip().lower() == "yes":
            collector.peer.call(ApprovePetition(request.id))
            print(f"Request {request.id} approved.")
            approved += 1
        else:
            print(f"Request {request.id} was not approved.")
    return 0 if approved else 1


def _pending_requests(args: Arguments, collector: Collector) -> list[PetitionOnFile]:
    args.expect_no_words("did you mean -reqid?")
    id, waiting = args.value("reqid"), collector.peer.call(ListPetitions()).petitions
    if id and not (waiting := [request for request in waiting if request.id == id]):
        raise MinicondorError(f"no request has the id {id}; is mc_token_request still running?")
    return waiting


def _describe(request: PetitionOnFile) -> str:
    return (
        f'RequestId = "{request.id}"\n'
        f'RequestedIdentity = "{request.identity}"\n'
        f'LimitAuthorization = "{",".join(request.levels) or "all that the identity may do"}"\n'
        f"TokenLifetime = {request.lifetime or -1}\n"
        f'PeerLocation = "{request.origin}"\n'
    )
