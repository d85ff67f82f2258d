"""Receivers that misbehave, over real sockets."""

import datetime
import socket
import ssl
import threading

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from spotweb.webhooks import addresses, courier
from tests.harness.receiver import Receiver, endless, hang, hang_up, reply

MESSAGE = courier.Message({}, b"{}")
OK = b"HTTP/1.1 200 OK\r\n"


@pytest.mark.parametrize(
    ("behaviour", "status", "problem"),
    [
        (hang, None, "timeout"),
        (endless(OK + b"X-Slow: ", b"a", pause=0.01), None, "timeout"),
        (endless(OK + b"\r\n", b"a", pause=0.01), 200, ""),
    ],
)
def test_the_whole_exchange_has_one_time_limit(receiver, monkeypatch, behaviour, status, problem):
    monkeypatch.setattr(courier, "ANSWER_SECONDS", 0.5 if status else 0.1)
    receiver.usual = behaviour
    [answer] = courier.carry(receiver.url, [MESSAGE])
    assert (answer.status, answer.problem) == (status, problem)


def test_only_the_start_of_an_endless_reply_is_read(receiver):
    receiver.usual = endless(OK + b"Content-Encoding: gzip\r\n\r\n", b"a" * 65536)
    [answer] = courier.carry(receiver.url, [MESSAGE])
    assert (answer.status, answer.reply) == (200, b"a" * 1024)
    assert answer.answered < courier.ANSWER_SECONDS


@pytest.mark.parametrize(
    "behaviour",
    [
        hang_up,
        endless(b"", b"SSH-2.0\r\n\r\n"),
        endless(b"", b"HTTP/1.1 100 Go\r\n\r\n"),
        endless(OK, b"X-More: a\r\n" * 999),
    ],
)
def test_what_is_not_http_is_named(receiver, behaviour):
    receiver.usual = behaviour
    assert courier.carry(receiver.url, [MESSAGE])[0].problem == "not_http"


def test_connections_are_reused_and_one_that_was_closed_meanwhile_is_no_failure(receiver, monkeypatch):
    monkeypatch.setattr(courier, "IN_FLIGHT", 1)
    monkeypatch.setattr(courier, "START_SECONDS", 60)
    receiver.usual = lambda handler: handler.reply(200, str(handler.client_address).encode())
    receiver.script = [receiver.usual, receiver.usual, hang_up]
    first, second, third = courier.carry(receiver.url, [MESSAGE] * 3)
    assert first.reply == second.reply != third.reply and third.status == 200


def test_a_closed_port_is_named(receiver):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert courier.carry(f"http://127.0.0.1:{closed.getsockname()[1]}/", [MESSAGE])[0].problem == "connection"


def test_neither_redirects_nor_the_environments_proxy_are_followed(receiver, monkeypatch):
    with Receiver() as elsewhere:
        monkeypatch.setenv("http_proxy", elsewhere.url)
        monkeypatch.setenv("no_proxy", "")
        receiver.usual = reply(307, Location=elsewhere.url)
        assert courier.carry(receiver.url, [MESSAGE])[0].status == 307
    assert elsewhere.calls == []


def test_a_password_in_the_url_becomes_basic_authentication(receiver):
    courier.carry(receiver.url.replace("//", "//me:p%40ss@"), [MESSAGE])
    assert receiver.calls[0].headers["authorization"] == "Basic bWU6cEBzcw=="


def test_a_distant_receiver_gets_sixteen_at_once_and_no_more(receiver, monkeypatch):
    monkeypatch.setattr(courier, "START_SECONDS", 60)
    seen = []
    together = threading.Barrier(16, action=lambda: seen.append(len(receiver.calls)), timeout=9)
    receiver.usual = lambda handler: (together.wait(), handler.reply(204))
    assert [answer.status for answer in courier.carry(receiver.url, [MESSAGE] * 32)] == [204] * 32
    assert seen == [16, 32]


def test_the_certificate_must_be_trusted_and_match_the_name(receiver, tmp_path, monkeypatch):
    pem = certificate("hooks.example", tmp_path / "hooks.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    monkeypatch.setattr(addresses, "resolve", lambda host, seconds: ["127.0.0.1"])
    with Receiver(tls=tls) as secure:

        def send(host):
            [answer] = courier.carry(f"https://{host}:{secure.server_port}/", [MESSAGE])
            return answer.status or answer.problem

        assert send("hooks.example") == "tls"
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        monkeypatch.setattr(courier, "_trusted_authorities", courier._trusted_authorities.__wrapped__)
        assert (send("hooks.example"), send("other.example")) == (204, "tls")


def certificate(host, path):
    key, name = ed25519.Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string(f"CN={host}")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), False).sign(key, None)
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + secret)
    return path
