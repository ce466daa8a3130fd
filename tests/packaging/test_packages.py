"""scripts/packages.sh, on a PATH where the system's package tools only say what they were asked."""

import shutil
import subprocess

import pytest

from harness.egress import REPOSITORY


@pytest.fixture
def machine(tmp_path):
    for program in ("bash", "env"):
        (tmp_path / program).symlink_to(shutil.which(program))
    return tmp_path


def make_debian(machine, lacking: str) -> None:
    scripts = {
        "dpkg-query": f"case $3 in {lacking}) exit 1 ;; *) printf installed ;; esac",
        "apt-get": 'echo "ran apt-get $*"',
        "install": 'echo "ran install $*"',
        "sudo": 'exec "$@"',
    }
    for name, script in scripts.items():
        (machine / name).write_text(f"#!/bin/sh\n{script}\n")
        (machine / name).chmod(0o755)


def packages(machine, group: str) -> str:
    command = [REPOSITORY / "scripts/packages.sh", group]
    return subprocess.check_output(command, env={"PATH": str(machine)}, text=True)


def test_it_announces_and_then_installs_only_what_is_missing(machine):
    make_debian(machine, lacking="libyaml-dev|nodejs")
    (machine / "node").symlink_to(shutil.which("true"))

    announcement, *_, installation = packages(machine, "test").splitlines()

    assert announcement.endswith("apt-get: libyaml-dev")
    assert installation.endswith("install --yes --no-install-recommends libyaml-dev")


def test_the_ssh_service_is_switched_off_before_it_is_installed(machine):
    make_debian(machine, lacking="openssh-server")

    first, *_, last = (line for line in packages(machine, "test").splitlines() if line[:3] == "ran")

    assert first.endswith("/etc/ssh/sshd_not_to_be_run")
    assert last.endswith("openssh-server")


def test_with_nothing_missing_it_does_nothing(machine):
    make_debian(machine, lacking="nothing")

    assert packages(machine, "demo") == ""


@pytest.mark.parametrize("group", ["demo", "test"])
def test_it_never_installs_docker(machine, group):
    make_debian(machine, lacking="*")

    output = packages(machine, group)

    assert "libssl-dev" in output
    assert "docker" not in output


def test_on_another_system_it_says_what_is_needed_and_goes_on(machine):
    assert "libevent-dev" in packages(machine, "build")
