import pytest

from pipeline_defs.clients.web.addresses import AddressRules

NOT_PUBLIC = """
    127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1
    192.0.0.192 168.63.129.16 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0
    fc00::1 fec0::1 ff0e::1 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001:db8::1
    2130706433 0x7f.1 127.1 shop.example
"""
PUBLIC = "93.184.216.34 172.32.0.1 2606:2800:220:1::1 ::ffff:93.184.216.34 64:ff9b::5db8:d822"


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_an_address_that_is_not_public_is_refused(address):
    assert not AddressRules().permits(address)


@pytest.mark.parametrize("address", PUBLIC.split())
def test_a_public_address_is_permitted_unless_offline(address):
    assert AddressRules().permits(address)
    assert not AddressRules(offline=True).permits(address)


def test_allowed_ranges_and_addresses_are_permitted_even_offline():
    rules = AddressRules.allowing(["10.1.0.0/16", "127.0.0.1", "[::1]"], offline=True)
    assert all(map(rules.permits, ["10.1.2.3", "127.0.0.1", "::ffff:127.0.0.1", "::1"]))
    assert not any(map(rules.permits, ["10.2.0.1", "127.0.0.2"]))


def test_an_allowed_name_covers_no_other_name_and_a_port_no_other_port():
    rules = AddressRules.allowing(["Shop.Internal", "127.0.0.1:8000"])
    assert rules.trusts("www.shop.internal", 443)
    assert rules.trusts("127.0.0.1", 8000)
    assert not rules.trusts("db.shop.internal", 443)
    assert not rules.trusts("127.0.0.1", 8001)
    assert not rules.permits("127.0.0.1")
