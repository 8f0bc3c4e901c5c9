"""https, on loopback sites whose certificates last as long as the test."""

import json
import os
import ssl
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from pipeline_defs.clients.web.response import Failure, FetchError
from testkit.processes import PRICETRAIL
from testkit.stand_ins.sites import Reply, urlset

PEM = serialization.Encoding.PEM


def self_signed(host, days_left):
    """A certificate and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"{host} {days_left}")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=9))
        .not_valid_after(now + timedelta(days=days_left))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(PEM), secret


@pytest.fixture
def secure_site(names, tmp_path):
    def make(certified_for="localhost", days_left=1):
        site, file = names.site(), tmp_path / "server.pem"
        site.origin = f"https://localhost:{site.port}"
        site.certificate, key = self_signed(certified_for, days_left)
        file.write_bytes(site.certificate + key)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(file)
        accept = site._server.get_request

        def accept_securely():
            connection, address = accept()
            return context.wrap_socket(connection, server_side=True), address

        site._server.get_request = accept_securely
        return site

    return make


def test_a_trusted_certificate_counts_only_for_its_own_name_and_time(secure_site, tmp_path):
    good, expired, misnamed = secure_site(), secure_site(days_left=-1), secure_site("shop.example")
    sites, listed = (good, expired, misnamed), good.url("/p/1")
    good.redirect("/sitemap.xml", "/unframed.xml")
    good.serve("/unframed.xml", Reply(body=[urlset([listed]).encode()]))
    trusted = tmp_path / "trusted.pem"
    trusted.write_bytes(b"".join(site.certificate for site in sites))
    # In a process of its own, since what is trusted is read once, at the start.
    done = subprocess.run(
        [*PRICETRAIL, "inspect", "sitemap", *(site.url("/sitemap.xml") for site in sites)],
        env=os.environ | {"SSL_CERT_FILE": str(trusted)},
        capture_output=True,
        text=True,
    )
    assert [json.loads(line)["urls"] for line in done.stdout.splitlines()] == [[listed]]
    assert good.paths == ["/robots.txt", "/sitemap.xml", "/unframed.xml"]
    assert f"localhost:{expired.port} can be made: certificate has expired." in done.stderr
    assert f"localhost:{misnamed.port} can be made: Hostname mismatch" in done.stderr
    assert (done.returncode, expired.requests, misnamed.requests) == (1, [], [])


async def test_an_untrusted_certificate_is_a_permanent_failure_and_nothing_is_sent(
    make_web, secure_site
):
    site = secure_site()
    async with make_web(resolver=None) as web:
        with pytest.raises(FetchError, match=r"No secure connection .* self.signed") as caught:
            await web.get(site.url())
    assert (caught.value.kind, caught.value.transient) == (Failure.UNREACHABLE, False)
    assert site.requests == []
