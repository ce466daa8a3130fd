"""The `command` source against a real Vault, as a development server on loopback."""

import subprocess
import urllib.request
from contextlib import suppress
from json import dumps

import pytest

from harness.egress import ACME, clean_environment
from harness.keys import ACME_KEY, OTHER_KEY, bearer
from harness.launcher import free_port
from harness.tools import find_tool
from harness.upstream import API
from harness.waiting import PATIENCE, wait_for

pytestmark = pytest.mark.heavy


class Vault:
    def __init__(self, folder):
        self.program = find_tool("vault")
        address = f"127.0.0.1:{free_port()}"
        self.variables = {"VAULT_ADDR": f"http://{address}", "VAULT_TOKEN": "test-root"}
        flags = ["-dev", "-dev-no-store-token", "-dev-root-token-id=test-root"]
        self.server = subprocess.Popen(
            [self.program, "server", *flags, f"-dev-listen-address={address}"],
            env=clean_environment(folder),
            stdout=subprocess.DEVNULL,
        )

    def put(self, path: str, body: dict) -> bool:
        url = f"{self.variables['VAULT_ADDR']}/v1/{path}"
        headers = {"X-Vault-Token": self.variables["VAULT_TOKEN"]}
        request = urllib.request.Request(url, dumps(body).encode(), headers, method="PUT")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), direct.open(request, timeout=PATIENCE):
            return True
        return False

    def store(self, key: str) -> None:
        wait_for("Vault", lambda: self.put("secret/data/acme", {"data": {"key": key}}))

    def credentials(self, field: str) -> dict:
        command = [self.program, "kv", "get", "-mount=secret", f"-field={field}", "acme"]
        return {"ACME_KEY": ACME | {"source": {"command": command}, "refresh": "100ms"}}


@pytest.fixture
def vault(tmp_path):
    vault = Vault(tmp_path)
    yield vault
    vault.server.kill()
    vault.server.wait()


def test_a_key_follows_vault_and_outlasts_its_sealing(egress, upstream, vault):
    def key_sent():
        proxy.get(f"https://{API}/", bearer(proxy.tokens["ACME_KEY"]))
        return upstream.last_key

    vault.store(ACME_KEY)
    egress.write_keys(**vault.variables)
    egress.configure(credentials=vault.credentials("misspelt"))
    said = egress("start", code=1).stderr
    assert "ACME_KEY" in said
    assert "not present in secret" in said

    proxy = egress.serve(
        vault.variables | {"VAULT_MAX_RETRIES": "0"}, credentials=vault.credentials("key")
    )
    assert key_sent() == ACME_KEY

    vault.store(OTHER_KEY)
    wait_for("the new key", lambda: key_sent() == OTHER_KEY)

    assert vault.put("sys/seal", {})
    wait_for("trouble", lambda: "sealed" in (egress.credentials()["ACME_KEY"]["problem"] or ""))
    assert key_sent() == OTHER_KEY
