"""The package, installed by dpkg in a container that has only what the package declares."""

import json
import shutil
import subprocess

import pytest

from harness.containers import docker
from harness.debian import system_image
from harness.installing import make
from harness.keys import OPENROUTER_KEY
from harness.manual import readme_block
from provider import GREETING

pytestmark = pytest.mark.heavy

# What bubblewrap needs in order to make a sandbox inside a container. No capability is added.
NESTING = [f"--security-opt={guard}=unconfined" for guard in ("seccomp", "apparmor", "systempaths")]


class Machine:
    def __init__(self, container: str):
        self.container = container

    def attempt(self, script: str, user: str = "root", stdin: str = ""):
        command = ["docker", "exec", "-i", f"--user={user}", self.container, "sh", "-ec", script]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=60)

    def __call__(self, script: str, **options) -> str:
        done = self.attempt(script, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("this is not Debian or Ubuntu")
    folder = tmp_path_factory.mktemp("package")
    make("deb", f"DEB_FOLDER={folder}")
    return next(folder.glob("*.deb"))


@pytest.fixture
def boot(engine, package):
    """Starts systems that have the package's dependencies, and the package as a file."""
    depends = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    containers = []

    def start(*flags: str, besides: str = "") -> Machine:
        image = system_image(f"{depends}, {besides}")
        mount = f"--volume={package}:/package.deb:ro"
        containers.append(
            docker("run", "-d", "--init", mount, *flags, image, "sleep", "300").strip()
        )
        return Machine(containers[-1])

    yield start
    for container in containers:
        docker("rm", "--force", container)


def test_its_dependencies_are_enough_and_are_enforced_and_it_leaves_nothing(boot):
    machine = boot("--network=none")
    listing = "ls -RA /usr /etc"
    before = machine(listing)

    machine("dpkg --install /package.deb")

    assert machine("dpkg --verify hermes-egress") == ""
    assert "linked statically" in machine("cat /usr/share/doc/hermes-egress/copyright")
    machine(
        "ls /usr/lib/systemd/user/hermes-egress.service /usr/bin/hermes-egress-docker"
        " /usr/share/man/man1/hermes-egress.1.gz /usr/share/man/man5/egress.yaml.5.gz"
        " /usr/share/bash-completion/completions/hermes-egress"
        " /usr/share/zsh/vendor-completions/_hermes-egress"
        " /usr/share/fish/vendor_completions.d/hermes-egress.fish"
    )
    use = "hermes-egress setup; hermes-egress start; hermes-egress stop"
    machine(f"export OPENROUTER_API_KEY={OPENROUTER_KEY}; {use}", user="user")

    machine("dpkg --purge hermes-egress")
    assert machine(listing) == before

    machine("dpkg --purge libyaml-0-2")
    assert "depends on libyaml-0-2" in machine.attempt("dpkg --install /package.deb").stderr


def test_a_user_does_the_main_job_with_it(boot, authority, upstream):
    root = f"--volume={authority.certificate}:/root.pem:ro"
    machine = boot("--network=host", root, *NESTING, besides="bubblewrap, curl")
    machine("dpkg --install /package.deb; install -m 644 /root.pem /stand-in.pem")
    pins = {"ca_file": "/stand-in.pem", "connect_to": {"openrouter.ai": upstream.address}}
    config = f"listen: []\nupstream: {json.dumps(pins)}\n"
    save = 'umask 077; mkdir -p ~/.hermes/egress; cat >"$(hermes-egress config)"'
    machine(save, user="user", stdin=config)

    first_use = readme_block("export OPENROUTER_API_KEY").replace("sk-or-v1-...", OPENROUTER_KEY)
    output = machine(first_use, user="user")

    assert "sk-or-v1-hegress" in output
    assert GREETING.decode() in output
    assert OPENROUTER_KEY not in output
    assert (upstream.last.target, upstream.last_key) == ("/api/v1/key", OPENROUTER_KEY)
    assert machine("stat -c %U /tmp/.hermes/egress/audit.log") == "user\n"
