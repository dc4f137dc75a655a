"""Job events on a real RabbitMQ."""

import json
import os
import signal
import subprocess
from datetime import datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from minicondor.errors import MinicondorError
from minicondor.htcondor import AdTypes
from minicondor.security.private_files import write_private
from minicondor.testing import Pool
from tests.services.servers import Relay, Server, free_port, listens

pytestmark = [pytest.mark.services, pytest.mark.filterwarnings("ignore:BlockingConnection")]
PASSWORD, QUEUE = "hunter2 /@", "condor.events"
PROGRAMS = "/usr/lib/rabbitmq/bin"


def write_certificate(folder):
    key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    times = datetime(2020, 1, 1), datetime(2099, 1, 1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *times)
    names = x509.SubjectAlternativeName([x509.DNSName("localhost")])
    certificate = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    (folder / "cert.pem").write_bytes(certificate.public_bytes(pem))
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    (folder / "key.pem").write_bytes(key.private_bytes(pem, *plain))


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rabbitmq")
    port, tls_port, epmd_port = free_port(), free_port(), free_port()
    write_certificate(folder)
    (folder / "plugins").write_text("[].")
    (folder / "rabbitmq.conf").write_text(
        f"listeners.tcp.1 = 127.0.0.1:{port}\nlisteners.ssl.1 = 127.0.0.1:{tls_port}\n"
        f"ssl_options.certfile = {folder}/cert.pem\nssl_options.keyfile = {folder}/key.pem\n"
        f"distribution.listener.interface = 127.0.0.1\n"
        f"default_user = condor\ndefault_pass = {PASSWORD}\n"
    )
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "ERL_EPMD_PORT": str(epmd_port),
        "RABBITMQ_NODENAME": "test@localhost",
        "RABBITMQ_DIST_PORT": str(free_port()),
        "RABBITMQ_CONF_ENV_FILE": os.devnull,
        "RABBITMQ_CONFIG_FILE": f"{folder}/rabbitmq.conf",
        "RABBITMQ_ENABLED_PLUGINS_FILE": f"{folder}/plugins",
        "RABBITMQ_MNESIA_BASE": f"{folder}/data",
        "RABBITMQ_LOG_BASE": f"{folder}/log",
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none",
    }
    options = {"env": environment, "cwd": folder}
    epmd = ["epmd", "-address", "127.0.0.1", "-port", epmd_port]
    with (
        Server(epmd, folder / "epmd.log", port=epmd_port, **options),
        Server(
            [f"{PROGRAMS}/rabbitmq-server"],
            folder / "server.log",
            port=port,
            ready=lambda: listens(port) and listens(tls_port),
            **options,
        ) as server,
    ):
        server.folder, server.tls_port = folder, tls_port
        server.control = lambda *words: subprocess.run(
            [f"{PROGRAMS}/rabbitmqctl", *words], check=True, capture_output=True, **options
        )
        yield server


@pytest.fixture(scope="module")
def relay(broker):
    with Relay(broker.port) as relay:
        yield relay


@pytest.fixture(scope="module")
def shared_pool(broker, relay):
    write_private(secret := broker.folder / "password", f"{PASSWORD}\n".encode())
    url = f"amqp://condor@127.0.0.1:{relay.port}"
    with Pool(EVENT_SINK_URL=url, EVENT_SINK_PASSWORD_FILE=secret, timeout=120) as pool:
        pool.secret = secret
        pool.wait_until(lambda: "publishing events" in pool.logs("event_publisher"))
        assert "NOT_FOUND" not in pool.logs("event_publisher")
        yield pool


@pytest.fixture
def pool(shared_pool):
    yield shared_pool
    assert "BUG" not in shared_pool.logs()


def channel_to(broker):
    import pika

    login = pika.PlainCredentials("condor", PASSWORD)
    return pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", broker.port, "/", login))


def run_jobs(pool, count=1):
    jobs = pool.submit_many(count, executable="/bin/true")
    pool.wait_for(jobs)
    return jobs


def assert_published(pool, broker, jobs):
    """Empties the queue. Its first copy of each event must be in order, and a repeat the same."""
    expected = {job: [event["MyType"] for event in pool.events(job)] for job in jobs}
    bodies, seen = {}, {job: [] for job in jobs}
    with channel_to(broker) as connection:
        for method, properties, body in connection.channel().consume(
            QUEUE, auto_ack=True, inactivity_timeout=pool.timeout
        ):
            assert method, (seen, pool.logs("event_publisher"))
            event = json.loads(body)
            assert (properties.message_id, properties.delivery_mode) == (event["EventId"], 2)
            assert method.routing_key == f"{event['MyType']}.{event['Owner']}"
            job = event["Cluster"], event["Proc"]
            if job in seen and event["EventId"] not in bodies:
                seen[job].append(event["MyType"])
                bodies[event["EventId"]] = event
            assert bodies.get(event["EventId"], event) == event
            if seen == expected:
                break
    serials = [event["EventSerial"] for event in bodies.values()]
    assert serials == list(range(serials[0], serials[0] + len(serials)))


def problem(pool):
    return "".join(ad.text("EventSinkProblem", "") for ad in pool.collector.query(AdTypes.Schedd))


def test_a_job_with_no_log_is_published(pool, broker):
    pool.run("mc_submit", input="executable = /bin/false\nqueue")
    with channel_to(broker) as connection:
        messages = connection.channel().consume(QUEUE, auto_ack=True)
        events = (json.loads(body) for _, _, body in messages)
        assert next(events)["MyType"] == "SubmitEvent"
        assert next(e for e in events if e["MyType"] == "JobTerminatedEvent")["ReturnValue"] == 1


@pytest.mark.parametrize("direction", ["sent", "answered"])
def test_cuts_in_mid_call(pool, broker, relay, direction):
    before = relay.cuts
    relay.cut(**{direction: 2500 if direction == "sent" else 800}, times=3)
    assert_published(pool, broker, run_jobs(pool, 30))
    assert relay.cuts == before + 3


def test_crashes_of_the_broker_and_the_pool_lose_nothing(pool, broker):
    jobs = run_jobs(pool, 10)
    pool.kill("event_publisher")
    jobs += pool.submit_many(10, executable="/bin/true")
    broker.stop()
    pool.kill("schedd")
    pool.wait_for(jobs)
    jobs += run_jobs(pool, 5)
    pool.wait_until(lambda: problem(pool))
    doctor = pool.run("minicondor", "doctor", check=False)
    assert (doctor.returncode, "CANNOT BE PUBLISHED to amqp://" in doctor.stdout) == (1, True)
    pool.down()
    pool.up()
    broker.start()
    assert_published(pool, broker, jobs)
    pool.wait_until(lambda: not problem(pool))


def test_a_wrong_password_is_reported_and_never_shown(pool, broker):
    write_private(pool.secret, b"hunter2-expired")
    pool.kill("event_publisher")
    jobs = run_jobs(pool)
    pool.wait_until(lambda: "ACCESS_REFUSED" in problem(pool))
    pool.secret.chmod(0o644)
    pool.wait_until(lambda: "chmod 600" in problem(pool))
    shown = [
        pool.run("mc_status", "-schedd", "-l").stdout,
        pool.run("mc_config_val", "-dump").stdout,
    ]
    kept = [each.read_text(errors="replace") for each in (pool.directory / "log").iterdir()]
    assert "hunter2" not in "".join(shown + kept)
    write_private(pool.secret, PASSWORD.encode())
    assert_published(pool, broker, jobs)


def test_a_deleted_queue_is_made_again(pool, broker):
    with channel_to(broker) as connection:
        connection.channel().queue_delete(QUEUE)
    jobs = run_jobs(pool)
    pool.wait_until(lambda: "publishing" in pool.logs("event_publisher").partition("no queue")[2])
    assert_published(pool, broker, jobs)


def test_a_sites_own_queue_that_is_full_holds_events_back(pool, broker):
    with channel_to(broker) as connection:
        channel = connection.channel()
        channel.queue_delete(QUEUE)
        limit = {"x-max-length": 2, "x-overflow": "reject-publish"}
        channel.queue_declare(QUEUE, durable=True, arguments=limit)
    jobs = run_jobs(pool)
    pool.wait_until(lambda: "is a queue full?" in problem(pool))
    assert_published(pool, broker, jobs)


def test_a_broker_that_blocks_publishers_delays_no_job(pool, broker):
    broker.control("set_vm_memory_high_watermark", "0")
    jobs = run_jobs(pool, 3)
    pool.wait_until(lambda: "short of memory" in problem(pool))
    (stuck,) = pool.pids("event_publisher")
    os.kill(stuck, signal.SIGTERM)
    pool.wait_until(lambda: stuck not in pool.pids("event_publisher"))
    broker.control("set_vm_memory_high_watermark", "0.4")
    assert_published(pool, broker, jobs)


def test_without_a_queue_only_what_is_bound_is_kept(pool, broker):
    with channel_to(broker) as connection:
        channel = connection.channel()
        pool.up(AMQP_QUEUE="")
        channel.queue_delete(QUEUE)
        ends = channel.queue_declare("", exclusive=True).method.queue
        channel.queue_bind(ends, "condor.events", "JobTerminatedEvent.*")
        (job,) = run_jobs(pool)
        events = (json.loads(body) for _, _, body in channel.consume(ends))
        assert next(e for e in events if e["Cluster"] == job.cluster)["ReturnValue"] == 0
        channel.queue_declare(QUEUE, durable=True, arguments={"x-max-length": 999})  # it was gone
    pool.up(AMQP_QUEUE=QUEUE)


def test_amqps_checks_the_certificate(pool, broker):
    pool.up(EVENT_SINK_URL=f"amqps://condor@localhost:{broker.tls_port}/%2F")
    jobs = run_jobs(pool)
    pool.wait_until(lambda: "CERTIFICATE_VERIFY_FAILED" in problem(pool))
    pool.up(AMQP_CA_FILE=broker.folder / "cert.pem")
    assert_published(pool, broker, jobs)


@pytest.mark.parametrize(
    ("url", "words"), [("amqp://a:hunter2@localhost", "holds a password"), ("a://b", "must begin")]
)
def test_a_wrong_url_is_refused(pool, url, words):
    with pytest.raises(MinicondorError, match=words):
        pool.up(EVENT_SINK_URL=url)
