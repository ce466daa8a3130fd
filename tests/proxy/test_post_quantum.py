"""With OpenSSL 3.5 or later, key exchange is post-quantum on both sides. The system's library may
be older, so the program is given the one that scripts/tools.sh installs."""

import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from harness.processes import Piped
from harness.tools import find_tool
from harness.upstream import API, DOCS
from harness.waiting import PATIENCE

HYBRID = "X25519MLKEM768"


@pytest.fixture
def openssl(egress):
    """The command, whose libraries the program now loads too. Name it before `proxy`."""
    command = Path(find_tool("openssl"))
    listed = subprocess.run([command, "list", "-tls-groups"], capture_output=True, text=True)
    if HYBRID not in listed.stdout:
        pytest.skip("this OpenSSL is older than 3.5: run scripts/tools.sh")

    folder = egress.home / "lib"
    folder.mkdir()
    for name in ("libssl.so.3", "libcrypto.so.3"):
        (folder / name).symlink_to(command.parents[1] / "lib" / name)
    egress.environment["LD_LIBRARY_PATH"] = str(folder)
    return command


def test_a_client_gets_the_best_group_that_it_offers(egress, openssl, proxy):
    command = [openssl, "s_client", "-brief", "-proxy", proxy.address, "-connect", f"{API}:443"]
    command += ["-CAfile", egress.state / "ca.crt", "-verify_return_error"]

    for options, chosen in [
        ([], HYBRID),
        (["-groups", HYBRID], HYBRID),
        (["-groups", "SecP384r1MLKEM1024"], "SecP384r1MLKEM1024"),
        (["-groups", "X25519"], "X25519,"),
        (["-tls1_2"], "X25519,"),
    ]:
        done = subprocess.run(
            command + options, input="", capture_output=True, text=True, timeout=PATIENCE
        )
        assert (done.returncode, f": {chosen}" in done.stderr) == (0, True), done.stderr


def test_upstreams_with_only_a_hybrid_group_and_with_none_are_reached(egress, openssl, identity):
    command = [openssl, "s_server", "-www", "-accept", "127.0.0.1:0", "-groups", HYBRID]
    command += ["-no_tls1_2", "-cert", identity.certificate, "-key", identity.key]

    with closing(Piped(command)) as server:
        egress.pins[API] = server.expect(r"ACCEPT (\S+)\n")[1]
        proxy = egress.serve()

        assert f"Shared groups: {HYBRID}\n".encode() in proxy.get(f"https://{API}/").body
        assert proxy.get(f"https://{DOCS}/").status == 200
