"""The cloud backends, with each vendor's real SDK against a stand-in from tests/clouds."""

import json
import os
import subprocess

import pytest

from harness.backends import need
from harness.containers import Backend
from harness.egress import REPOSITORY, Egress
from harness.peers import Port

CLOUDS = ("modal", "daytona", "vercel_sandbox")
LOGIN = "vendor-login-of-the-tests"
PYTHON = REPOSITORY / "build/cloud-venv/bin/python"

# `make test-cloud` sets this. The tests of that backend then use the account of whoever runs them.
OWN_ACCOUNT = os.environ.get("HERMES_EGRESS_CLOUD")


def variables(vendor: str, url: str) -> dict[str, str]:
    return {
        "modal": {"MODAL_SERVER_URL": url, "MODAL_TOKEN_ID": "id", "MODAL_TOKEN_SECRET": LOGIN},
        "daytona": {
            "DAYTONA_V2_API_URL": url,
            **{"DAYTONA_API_KEY": LOGIN, "DAYTONA_SANDBOX_EVENTS": "0"},
        },
        "vercel_sandbox": {
            **{"HERMES_EGRESS_VERCEL_URL": url, "VERCEL_TOKEN": LOGIN},
            **{"VERCEL_PROJECT_ID": "project", "VERCEL_TEAM_ID": "team"},
        },
    }[vendor]


class OwnCloud(Backend):
    def __init__(self, egress: Egress, vendor: str):
        super().__init__(egress, "--backend", vendor)
        self.settings = {"python": str(PYTHON)}
        egress.configure(sandbox=self.settings)
        prefix = vendor.split("_")[0].upper()
        egress.environment |= {name: os.environ[name] for name in os.environ if prefix in name}


class Cloud(Backend):
    def __init__(self, egress: Egress, vendor: str):
        need("bwrap")
        if not PYTHON.exists():
            pytest.skip("the vendors' SDKs are not installed; run scripts/venv.sh cloud")
        super().__init__(egress, "--backend", vendor)
        self.folder = egress.home / "cloud"
        (self.folder / "faults").mkdir(parents=True)
        self._probed = Port()
        self.settings = {"python": str(PYTHON), "network_probes": [self._probed.address]}
        egress.configure(sandbox=self.settings)
        program = REPOSITORY / f"tests/clouds/as_{vendor}.py"
        self._server = subprocess.Popen([PYTHON, "-B", program, self.folder], stdout=-1)
        self.variables = variables(
            vendor, f"http://127.0.0.1:{int(self._server.stdout.readline())}"
        )
        egress.environment |= self.variables

    def suffer(self, fault: str) -> None:
        (self.folder / "faults" / fault).touch()

    @property
    def machines(self) -> list[dict]:
        """From the oldest on."""
        paths = sorted(self.folder.glob("machines/*/machine.json"), key=os.path.getmtime)
        return [json.loads(path.read_text()) for path in paths]

    def leftovers(self) -> list:
        alive = [machine for machine in self.machines if machine["state"] != "gone"]
        return super().leftovers() + alive + list(self.folder.glob("snapshots/*"))

    def close(self) -> None:
        self._server.kill()
        self._server.communicate()
        self._probed.close()
