"""OpenSSL answers each attempt at renegotiation by itself, whether or not the client reads."""

import hmac
import ssl
from contextlib import suppress

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from harness.upstream import API

ALERT, HANDSHAKE, TLS_1_2 = b"\x15", b"\x16", b"\3\3"
ATTEMPTS = 1000


def expand(secret: bytes, seed: bytes) -> bytes:
    """The first 64 bytes of the PRF (RFC 5246, section 5)."""
    first = hmac.digest(secret, seed, "sha256")
    second = hmac.digest(secret, first, "sha256")
    return b"".join(hmac.digest(secret, part + seed, "sha256") for part in (first, second))


def shake_hands(connection, context: ssl.SSLContext, key_log) -> bytes:
    """Returns the key block. No library goes on after a refusal, so the test seals its records."""
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("ECDHE-ECDSA-AES128-GCM-SHA256")
    context.keylog_filename = key_log
    incoming, outgoing, heard = ssl.MemoryBIO(), ssl.MemoryBIO(), b""
    tls = context.wrap_bio(incoming, outgoing, server_hostname=API)
    for _ in range(20):
        with suppress(ssl.SSLWantReadError):
            tls.do_handshake()
            break
        connection.send(outgoing.read())
        data = connection.socket.recv(65536)
        heard += data
        incoming.write(data)

    client_random, master = map(bytes.fromhex, key_log.read_text().split()[-2:])
    return expand(master, b"key expansion" + heard[11:43] + client_random)


def test_endless_attempts_end_the_connection(proxy, tmp_path):
    bystander, connection = proxy.tunnel(API), proxy.connect(f"{API}:443")
    connection.send_request("CONNECT", connection.host)
    assert connection.response_head().status == 200
    keys = shake_hands(connection, proxy.tls, tmp_path / "keys")

    hello, refusals = b"\1\0\0\2" + TLS_1_2, 0  # it is refused before it is read
    with suppress(EOFError, ConnectionError):
        for number in range(1, ATTEMPTS):
            counter = number.to_bytes(8, "big")
            covered = counter + HANDSHAKE + TLS_1_2 + len(hello).to_bytes(2, "big")
            sealed = counter + AESGCM(keys[:16]).encrypt(keys[32:36] + counter, hello, covered)
            connection.send(HANDSHAKE + TLS_1_2 + len(sealed).to_bytes(2, "big") + sealed)
            assert connection.read(31).startswith(ALERT)
            refusals += 1

    assert 10 < refusals < ATTEMPTS / 2
    assert bystander.get().status == 200
