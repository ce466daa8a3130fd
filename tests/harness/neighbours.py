"""Sandboxes of the local backend, each with its own worker, whose requests the test makes."""

from harness.client import strict_context
from harness.egress import Egress
from harness.keys import bearer
from harness.upstream import API
from provider import GREETING


class Neighbour:
    def __init__(self, egress: Egress, *flags: str):
        self._egress = egress
        before = self._workers()
        script = 'echo "$HTTPS_PROXY ${ACME_KEY-none} $SSL_CERT_FILE"; exec cat'
        self.run = egress.spawn("run", "--backend", "local", *flags, "--", "sh", "-c", script)
        address, self.token, self.bundle = self.run.expect(r"http://(\S+) (\S+) (\S+)\n").groups()
        (self.name,) = self._workers().keys() - before.keys()
        self.proxy = egress.proxy()
        self.proxy.address = address
        self.proxy.tls = strict_context(self.bundle)

    @property
    def worker(self) -> int:
        return self._workers()[self.name]

    def is_served(self) -> bool:
        return self.proxy.get(f"https://{API}/", bearer(self.token)).body == GREETING

    def _workers(self) -> dict[str, int]:
        return {entry["name"]: entry["worker"] for entry in self._egress.status()["sandboxes"]}
