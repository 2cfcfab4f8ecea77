from ipaddress import IPv6Address
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firelane_platform.egress.addresses import EgressPolicy, is_public
from firelane_platform.egress.urls import parse_url

NOT_PUBLIC = """
    0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 168.63.129.16 169.254.169.254 172.16.0.1 192.0.0.192 192.168.1.1
    198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1
    2002:7f00:1:: 2001::1 2001:db8::1 fd00::1 fe80::1%eth0 fec0::1 ff0e::1
"""


@pytest.mark.parametrize("ip", NOT_PUBLIC.split())
def test_special_addresses_are_refused(ip):
    assert not EgressPolicy([]).permits("example.com", ip)


@pytest.mark.parametrize("ip", ["8.8.8.8", "172.32.0.1", "2606:4700::1111", "2001:4860:4860::8888"])
def test_public_addresses_are_permitted(ip):
    assert EgressPolicy([]).permits("example.com", ip)


@given(st.ip_addresses(v=4))
def test_a_mapped_address_is_judged_as_its_ipv4(ip):
    assert is_public(IPv6Address(f"::ffff:{ip}")) == is_public(ip)


def test_the_allow_list_opens_only_what_it_names():
    policy = EgressPolicy(["Wiki.Internal.", "10.1.0.0/16", "[::1]", "bücher.test"])
    assert policy.permits("wiki.internal", "192.168.0.1")
    assert policy.permits("xn--bcher-kva.test.", "192.168.0.1")
    assert policy.permits("any", "10.1.2.3")
    assert policy.permits("any", "::1")
    assert not policy.permits("sub.wiki.internal", "192.168.0.1")
    assert not policy.permits("any", "10.2.0.1")


@pytest.mark.parametrize("entry", ["http://a", "a:80", "*.a", "10.0.0.0/33", "10.0.0.256", "10.1", "a b", ""])
def test_a_bad_entry_names_the_setting(entry):
    with pytest.raises(ValueError, match="FIRELANE_EGRESS_ALLOW"):
        EgressPolicy([entry])


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        (" HTTP://Bücher.test/é x?q=100%#top\n", "http://xn--bcher-kva.test/%C3%A9%20x?q=100%25"),
        ("https://[::1]:8443?a", "https://[::1]:8443/?a"),
        ("http://0x7f.1", "http://127.0.0.1/"),
    ],
)
def test_a_typed_url_is_made_fit_to_send(typed, sent):
    assert str(parse_url(typed)) == sent


@given(st.text(min_size=1))
def test_an_encoded_value_is_left_alone(value):
    target = "/{0}?q={0}".format(quote(value, safe=""))
    assert parse_url(f"http://a.test{target}").target == target
