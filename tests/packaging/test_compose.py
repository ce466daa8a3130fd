"""`make image`, and the Compose example as docs/team.md sets it up, on the real engine."""

import json
import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest
import yaml

from harness.containers import docker
from harness.egress import REPOSITORY
from harness.keys import ACME_KEY, MARK
from harness.nghttpd import NGHTTPD
from harness.redis_server import ledger_image
from harness.tools import find_tool
from harness.upstream import API, DENIED
from harness.waiting import wait_for
from image import Image

pytestmark = pytest.mark.heavy

IMAGE_USER = 65532

AGENT = f"""
curl -sS --retry 10 --retry-connrefused https://{API}/hello -H "Authorization: Bearer $ACME_KEY"
curl -sS https://{DENIED}/
curl -s -m5 --noproxy '*' https://$PROVIDER/; echo "direct: $?"
curl -sS https://{API}/v1/chat/completions -H "Authorization: Bearer $ACME_KEY" \\
    -H 'Content-Type: application/json' -d '{{"model":"gpt-4o"}}'
getent hosts provider ledger || echo "no such neighbour"
env
"""


def provider_image() -> Image:
    image = Image("hermes-egress-test-nghttpd")
    image.add_executable(Path(NGHTTPD), Path("/bin/nghttpd"))
    return image


@pytest.fixture
def compose(egress, proxy_image, small_image, images, identity):
    """The example as it is, and a provider on its outer network."""
    folder, project = egress.home, f"hermes-egress-test-{uuid.uuid4().hex[:8]}"
    (folder / "provider").mkdir()
    (folder / "provider/hello").write_text("hello from the provider\n")
    shutil.copy(identity.key, folder / "provider/key")
    shutil.copy(identity.certificate, folder / "provider/certificate")
    provider = {
        "image": images("nghttpd", provider_image),
        "command": "nghttpd -v -d /files 443 /files/key /files/certificate",
        "volumes": ["./provider:/files:ro"],
        "networks": {"outside": {"aliases": [API]}},
        "stop_signal": "SIGKILL",
    }
    shutil.copy(REPOSITORY / "deploy/compose.yaml", folder)
    (folder / "provider.yaml").write_text(yaml.safe_dump({"services": {"provider": provider}}))
    variables = {
        "PROXY_IMAGE": proxy_image,
        "AGENT_IMAGE": small_image,
        "LEDGER_IMAGE": images("redis", ledger_image),
        "PROXY_USER": f"{os.getuid() or IMAGE_USER}:{os.getgid() or IMAGE_USER}",
    }
    command = [
        find_tool("docker-compose"),
        "-p",
        project,
        "-f",
        "compose.yaml",
        "-f",
        "provider.yaml",
    ]

    def run(*arguments):
        options = {"cwd": folder, "env": os.environ | variables, "stdin": subprocess.DEVNULL}
        return subprocess.check_output([*command, *arguments], text=True, timeout=90, **options)

    (folder / "agent.env").touch()
    yield run
    print(run("logs", "proxy"))
    run("down", "--volumes")


def hand_over(folder):
    """Root's files would be closed to the proxy, which is not root."""
    if os.getuid() == 0:
        subprocess.run(["chown", "-R", f"{IMAGE_USER}:{IMAGE_USER}", folder], check=True)


def inspect(name):
    return json.loads(docker("inspect", name.strip()))[0]


def test_the_agent_of_the_example_reaches_the_proxy_alone(egress, compose, proxy_image):
    home = egress.home / "home"
    egress.environment["HERMES_HOME"] = str(home)
    egress.state, egress.dotenv = home / "egress", home / ".env"
    egress.write_keys(ACME_KEY=ACME_KEY)
    egress("setup", "--yes", "--listen", "0.0.0.0:9090")
    egress("protect", "ACME_KEY", API)
    egress.config.write_text(egress.config.read_text().replace("hosts:", "api: openai\n    hosts:"))
    shutil.copy(egress.ca_file, egress.state / "provider.pem")
    private = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"]  # where the engine puts networks
    with egress.config.open("a") as config:
        yaml.safe_dump({"upstream": {"ca_file": "provider.pem", "allow_cidrs": private}}, config)
        config.write("ledger: redis://ledger\n")
    flags = ("--budget", "0", "--proxy", "proxy", "--files", "agent-files", "--format", "docker")
    (egress.home / "agent.env").write_text(egress("token", "mint", "agent", *flags).stdout)
    hand_over(home)

    compose("up", "-d", "provider", "proxy")
    (outside,) = inspect(compose("ps", "-q", "provider"))["NetworkSettings"]["Networks"].values()
    seen = compose(
        "run", "--rm", "-T", "-e", f"PROVIDER={outside['IPAddress']}", "agent", "sh", "-c", AGENT
    )

    assert "hello from the provider" in seen
    assert f"authorization: Bearer {ACME_KEY}" in compose("logs", "provider")
    assert "host_not_allowed" in seen
    assert "budget_exceeded" in seen
    assert "$0.00 of $0.00" in compose("exec", "-T", "proxy", "hermes-egress", "spend")
    assert "direct: 7" in seen
    assert "no such neighbour" in seen
    assert MARK not in seen

    proxy = inspect(compose("ps", "-q", "proxy"))
    (inside,) = (
        net for name, net in proxy["NetworkSettings"]["Networks"].items() if "inside" in name
    )
    bridge = ["ip", "-4", "address", "show", f"br-{inside['NetworkID'][:12]}"]
    assert "inet" not in subprocess.check_output(bridge, text=True), "the host is a neighbour"
    assert inspect(proxy_image)["Config"]["User"] == f"{IMAGE_USER}:{IMAGE_USER}"
    assert MARK not in json.dumps(proxy)
    wait_for("an audit record", lambda: '"sandbox":"agent"' in docker("logs", proxy["Id"]))
