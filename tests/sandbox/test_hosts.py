"""Hosts that get in the way: AppArmor's limit on namespaces, snap Docker and SELinux.

Each is imitated by what it reports, since this machine can be none of them."""

import json
import shutil

import pytest

from harness.backends import Bwrap, need, put_on_path
from harness.keys import ACME_KEY
from harness.launcher import CALL, refusal


def report(egress, **changes) -> None:
    """Has the real engine say that of itself."""
    real, more = shutil.which("docker"), json.dumps(changes)[1:]
    put_on_path(
        egress,
        "docker",
        f'[ "$1" = info ] || exec {real} "$@"\n'
        f"""{real} "$@" | sed 's/"{next(iter(changes))}"/"Was"/; s|}}$|,{more}|'""",
    )


def test_where_apparmor_denies_namespaces_the_profile_is_named(configured):
    restrict = (
        "echo 0 >/proc/sys/user/max_user_namespaces; echo 0 >/proc/sys/user/max_net_namespaces;"
        "mount -t tmpfs none /proc/sys/kernel;"
        'echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns; exec "$@"'
    )
    box, usual = Bwrap(configured), configured.program
    configured.program = [need("unshare"), "-rm", "sh", "-ec", restrict, "sh", *usual]

    advice = refusal(box)

    configured.program = usual
    with open(advice.partition("sudo cp ")[2].split()[0]) as profile:  # noqa: PTH123
        helper = profile.read().split('"')[1]
    assert shutil.which(helper)


@pytest.mark.heavy
def test_snap_docker_is_refused_with_the_ways_round_it(egress, launcher):
    report(egress, DockerRootDir="/var/snap/docker/common/var-lib-docker")

    assert "snap remove docker" in refusal(launcher)
    assert launcher.containers() == []


@pytest.mark.heavy
def test_under_selinux_the_stream_link_is_taken_and_only_our_folders_are_labelled(
    egress, launcher, project, upstream
):
    project.commit({"README": "one\n"})
    (egress.home / "data").mkdir()
    report(egress, SecurityOptions=["name=selinux"])

    shell = launcher.shell(["--copy", ".", "-v", f"{egress.home}/data:/data"])
    shell(CALL)

    modes = {mount["Destination"]: mount["Mode"] for mount in launcher.inspect()["Mounts"]}
    assert (modes[str(project.path)], modes["/data"]) == ("z", "")
    assert "/.hermes-egress" not in modes
    assert upstream.last_key == ACME_KEY
    assert "chcon" in shell.errors
