"""The event sink for AMQP 0-9-1 brokers, such as RabbitMQ."""

import contextlib
import ssl
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

import pika
from pika.adapters.utils.connection_workflow import AMQPConnectorException
from pika.exceptions import AMQPError, ChannelClosedByBroker

from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.security.private_files import read_private

from .sink import BusMessage

HEARTBEAT_TIMEOUT = 30
NOT_FOUND = 404
_FAILURES = (AMQPError, AMQPConnectorException, OSError, ValueError)


class AmqpSink:
    def __init__(self, config: Config) -> None:
        self._exchange, self._queue = config.text("AMQP_EXCHANGE"), config.text("AMQP_QUEUE")
        with _explained():
            self._connection = pika.BlockingConnection(_parameters(config))
            try:
                self._channel = self._connection.channel()
                self._declare()
                self._channel.confirm_delivery()
            except BaseException:
                self.close()
                raise

    def publish(self, message: BusMessage) -> None:
        """One at a time: of several in flight, the broker could refuse one and take the next."""
        properties = pika.BasicProperties(
            content_type="application/json",
            delivery_mode=pika.DeliveryMode.Persistent,
            message_id=message.id,
            timestamp=int(message.time),
            type=message.type,
        )
        key = f"{message.type}.{message.owner}"
        with _explained():
            # Without `mandatory`, a broker confirms a message that it has routed to no queue.
            self._channel.basic_publish(
                self._exchange, key, message.body, properties, mandatory=bool(self._queue)
            )

    def keep_alive(self) -> None:
        with _explained():
            self._connection.process_data_events()

    def close(self) -> None:
        with contextlib.suppress(*_FAILURES):
            self._connection.close()

    def _declare(self) -> None:
        self._create_if_missing(
            lambda passive: self._channel.exchange_declare(
                self._exchange, "topic", passive=passive, durable=True
            )
        )
        if self._queue:
            self._create_if_missing(
                lambda passive: self._channel.queue_declare(
                    self._queue, passive=passive, durable=True
                )
            )
            self._channel.queue_bind(self._queue, self._exchange, "#")

    def _create_if_missing(self, declare: Callable[[bool], object]) -> None:
        """Declaring one that a site has made with other arguments would be refused."""
        try:
            declare(True)
        except ChannelClosedByBroker as error:
            if error.reply_code != NOT_FOUND:
                raise
            with contextlib.suppress(ChannelClosedByBroker):  # which pika raises once more
                self._connection.process_data_events()
            self._channel = self._connection.channel()
            declare(False)


def _parameters(config: Config) -> Any:
    url = urlsplit(config.text("EVENT_SINK_URL"))
    if not url.hostname or url.query:
        raise MinicondorError("write EVENT_SINK_URL as amqp[s]://USER@HOST[:PORT][/VHOST]")
    tls = None
    if url.scheme == "amqps":
        authority = config.path("AMQP_CA_FILE") if config.get("AMQP_CA_FILE") else None
        try:
            tls = pika.SSLOptions(ssl.create_default_context(cafile=authority), url.hostname)
        except OSError as error:
            raise MinicondorError(f"cannot read AMQP_CA_FILE, {authority}: {error}") from None
    # No blocked_connection_timeout: a broker that blocks publishers would block the next
    # connection too, and keep the abandoned one open.
    return pika.ConnectionParameters(
        url.hostname,
        url.port or (5671 if tls else 5672),
        unquote(url.path[1:]) or "/",
        pika.PlainCredentials(unquote(url.username or "guest"), _password(config)),
        heartbeat=HEARTBEAT_TIMEOUT,
        ssl_options=tls,
        client_properties={"connection_name": f"minicondor {config.text('SCHEDD_NAME')}"},
    )


def _password(config: Config) -> bytes:
    if not config.get("EVENT_SINK_PASSWORD_FILE"):
        return b"guest"
    path = config.path("EVENT_SINK_PASSWORD_FILE")
    try:
        return read_private(path).rstrip(b"\r\n")
    except OSError as error:
        raise MinicondorError(f"cannot read the password in {path}: {error.strerror}") from None


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except pika.exceptions.UnroutableError:
        raise MinicondorError("the broker routed an event to no queue") from None
    except pika.exceptions.NackError:
        raise MinicondorError("the broker refused an event; is a queue full?") from None
    except _FAILURES as error:
        raise MinicondorError(repr(error)) from None  # pika's `str` is often empty
