"""The CA and its leaves satisfy strict verifiers, whatever the clocks say."""

import ssl
import subprocess
import time
from pathlib import Path

from harness.clock import HOUR
from harness.upstream import API
from provider import GREETING


def openssl(*arguments, pem: str) -> str:
    done = subprocess.run(["openssl", *arguments], input=pem, capture_output=True, text=True)
    return done.stdout + done.stderr


def leaf_of(proxy, host: str = API) -> str:
    return ssl.DER_cert_to_PEM_cert(proxy.tunnel(host).socket.getpeercert(binary_form=True))


def verify(egress, leaf: str, at: float) -> str:
    trust = ["-no-CApath", "-no-CAstore", "-CAfile", egress.state / "ca.crt"]
    checks = ["-x509_strict", "-purpose", "sslserver", "-attime", str(int(at))]
    return openssl("verify", *trust, *checks, pem=leaf).strip()


def test_the_ca_and_its_leaves_have_what_strict_verifiers_want(egress, proxy):
    leaf = leaf_of(proxy)
    leaf_text = openssl("x509", "-noout", "-text", pem=leaf)
    ca_text = openssl("x509", "-noout", "-text", pem=(egress.state / "ca.crt").read_text())

    assert verify(egress, leaf, at=time.time()) == "stdin: OK"
    for expected in (
        "Basic Constraints: critical",
        "Key Usage: critical",
        "Subject Key Identifier",
    ):
        assert expected in ca_text
    for expected in (f"DNS:{API}", "TLS Web Server Authentication", "Authority Key Identifier"):
        assert expected in leaf_text
    assert "CA:TRUE" not in leaf_text


def test_a_name_too_long_for_a_common_name_gets_a_valid_leaf(egress, proxy):
    host = f"{'a' * 63}.{'b' * 63}.acme.test"

    assert verify(egress, leaf_of(proxy, host), at=time.time()) == "stdin: OK"


def test_a_leaf_is_minted_once_for_a_name(proxy):
    assert leaf_of(proxy) == leaf_of(proxy)


def test_a_client_whose_clock_is_hours_slow_accepts_the_ca_and_the_leaf(egress, proxy, clock):
    clock.shift(-12 * HOUR)
    environment = egress.client_environment() | clock.environment

    output = subprocess.check_output(["curl", "-sS", f"https://{API}/"], env=environment)

    assert output == GREETING


def test_a_cached_leaf_is_minted_again_once_it_has_expired(egress, clock):
    egress.environment |= clock.environment
    proxy = egress.serve()
    expiry = ssl.cert_time_to_seconds(proxy.tunnel(API).socket.getpeercert()["notAfter"])
    later = expiry + HOUR

    clock.shift(int(later - time.time()), wall_only=True)

    proxy.tls.check_hostname = False  # this client's own clock has not moved
    proxy.tls.verify_mode = ssl.CERT_NONE
    assert verify(egress, leaf_of(proxy), at=later) == "stdin: OK"


def test_the_bundle_holds_our_ca_and_the_public_roots(egress, public_roots, proxy):
    bundle = Path(egress.client_environment()["SSL_CERT_FILE"]).read_text()

    assert (egress.state / "ca.crt").read_text().strip() in bundle
    assert bundle.count("BEGIN CERTIFICATE") > 50
    assert "PRIVATE KEY" not in bundle


def test_a_client_resumes_its_session(proxy):
    first = proxy.tunnel(API)
    assert first.get().status == 200

    again = proxy.tunnel(API, session=first.socket.session)

    assert again.socket.session_reused
    assert again.get().status == 200
