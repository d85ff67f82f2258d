"""The address guard. The resolver and the connector are stubs, so a broken guard sends nothing."""

import asyncio
import socket
import threading
from ipaddress import IPv6Address, ip_network
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spotweb.core.refusals import Invalid
from spotweb.webhooks import addresses, courier

PUBLIC, PUBLIC_V6 = "93.184.215.14", "2606:2800:21f::1"
PRIVATE = """
    0.0.0.0 127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16 192.0.0.192
    198.18.0.1 224.0.0.1 239.255.255.250 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fec0::1 fd00:ec2::254 ff02::1 ff0e::1
    ::ffff:10.0.0.1 ::10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::a9fe:a9fe 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1
""".split()  # noqa: SIM905
MESSAGE = courier.Message({}, b"{}")


class Network:
    def __init__(self):
        self.lookups, self.connections, self.written, self.refusing = [], [], [], set()

    def getaddrinfo(self, host, *arguments, **options):
        found = self.lookups.pop(0)
        return [(0, 0, 0, "", (address, 0)) for address in (found() if callable(found) else found)]

    async def open_connection(self, address, port, **tls):
        self.connections.append((address, port, tls.get("server_hostname")))
        if address in self.refusing:
            raise ConnectionRefusedError
        reader = asyncio.StreamReader()
        reader.feed_data(b"HTTP/1.0 204 OK\r\n\r\n")
        return reader, Mock(write=self.written.append)


@pytest.fixture(autouse=True)
def network(monkeypatch):
    network = Network()
    monkeypatch.setattr(socket, "getaddrinfo", network.getaddrinfo)
    monkeypatch.setattr(asyncio, "open_connection", network.open_connection)
    return network


@pytest.mark.parametrize("address", PRIVATE)
def test_an_address_that_is_not_public_is_refused_in_a_url_and_behind_a_name(network, address):
    with pytest.raises(Invalid, match="not a public address"):
        addresses.host_of(f"https://[{address}]/" if ":" in address else f"https://{address}/")
    network.lookups = [[address]]
    assert [answer.problem for answer in courier.carry("https://hooks.example/", [MESSAGE] * 2)] == ["not_public"]
    assert network.connections == []


@pytest.mark.parametrize("host", ["2130706433", "0x7f.1", "127.1", "localhost", "a.LOCALHOST.", "ok.example@10.0.0.1"])
def test_other_spellings_are_refused_too(host):
    with pytest.raises(Invalid, match="not a public address"):
        addresses.host_of(f"http://{host}/")


@pytest.mark.parametrize("address", [PUBLIC, PUBLIC_V6, f"::ffff:{PUBLIC}", f"64:ff9b::{PUBLIC}"])
def test_public_addresses_are_allowed(address):
    assert addresses.is_allowed(address)


@given(st.ip_addresses(v=4))
def test_wrapping_an_ipv4_address_never_opens_it(address):
    verdict = addresses.is_allowed(str(address))
    assert addresses.is_allowed(f"::ffff:{address}") == addresses.is_allowed(f"64:ff9b::{address}") == verdict
    assert not addresses.is_allowed(str(IPv6Address(b"\x20\x02" + address.packed + bytes(10))))


def test_the_operator_opens_just_the_networks_named(settings):
    settings.WEBHOOK_ALLOWED_NETWORKS = [ip_network("10.1.0.0/16")]
    assert addresses.is_allowed("10.1.2.3") and addresses.is_allowed("::ffff:10.1.2.3")
    assert not addresses.is_allowed("10.2.0.1") and not addresses.is_allowed("127.0.0.1")


def test_the_connection_goes_to_the_address_that_was_checked_under_the_hosts_name(network):
    network.lookups = [["10.0.0.1", PUBLIC], ["127.0.0.1"]]
    courier.carry("https://hooks.example:8443/a?b=c", [MESSAGE] * 2)
    assert network.connections == [(PUBLIC, 8443, "hooks.example")] * 2
    assert network.written[0].startswith(b"POST /a?b=c HTTP/1.1\r\nHost: hooks.example:8443\r\n")
    assert courier.carry("https://hooks.example:8443/a?b=c", [MESSAGE])[0].problem == "not_public"


def test_an_address_that_does_not_answer_is_passed_over(network):
    network.lookups, network.refusing = [[PUBLIC_V6, PUBLIC]], {PUBLIC_V6}
    assert [answer.status for answer in courier.carry("https://hooks.example/", [MESSAGE] * 2)] == [204, 204]
    assert [address for address, *_ in network.connections] == [PUBLIC_V6, PUBLIC, PUBLIC]


def test_a_url_in_any_script_is_sent_in_ascii(network):
    network.lookups = [[PUBLIC]]
    courier.carry("https://Bücher.example/né?a=%0d#part", [MESSAGE])
    assert network.written[0].startswith(b"POST /n%C3%A9?a=%0d HTTP/1.1\r\nHost: xn--bcher-kva.example\r\n")


def test_a_resolver_that_hangs_is_given_up_on(network, monkeypatch):
    monkeypatch.setattr(courier, "DNS_SECONDS", 0.05)
    over = threading.Event()
    network.lookups = [lambda: over.wait(30) and []]
    assert courier.carry("https://hooks.example/", [MESSAGE])[0].problem == "dns"
    over.set()


@given(st.sampled_from(["", "http://", "https://a", "http://[", "http://xn--", "http://u:p@"]), st.text(max_size=20))
def test_any_text_is_either_refused_or_can_be_sent(network, start, rest):
    try:
        addresses.host_of(start + rest)
    except Invalid as refusal:
        assert list(refusal.details["fields"]) == ["url"]
    else:
        network.lookups = [[PUBLIC]]
        assert courier.carry(start + rest, [MESSAGE])[0].status == 204
