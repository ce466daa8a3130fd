"""The launcher on Podman, as root and rootless."""

import os
import shutil
from contextlib import closing

import pytest

from harness import images as recipes
from harness.containers import Sandboxes
from harness.images import BARE_WGET, CURL
from harness.keys import ACME_KEY
from harness.podman import Podman
from provider import GREETING

pytestmark = pytest.mark.heavy


@pytest.fixture(params=["rootful", "rootless"])
def podman(request, configured):
    if not shutil.which("podman"):
        pytest.skip("Podman is not installed")
    if request.param == "rootful" and os.geteuid() != 0:
        pytest.skip("only root can run Podman as root")
    configured.configure(sandbox={"backend": "podman"})
    with closing(Podman(configured, rootless=request.param == "rootless")) as engine:
        yield engine


@pytest.fixture
def boxes(egress, podman, images):
    """Sandboxes whose image has a user other than root."""
    image = images("user_image", recipes.user_image)
    podman.copy_image(image)
    return Sandboxes(egress, image)


def test_a_call_is_swapped_new_files_are_the_users_and_nothing_is_left(
    egress, podman, boxes, upstream
):
    project = egress.home / "project"
    project.mkdir()
    podman.hand_over(project)
    script = f"{BARE_WGET} >answer; echo /sys/class/net/*; env; exit 7"
    company = {"HTTPS_PROXY": "http://ada:hunter2@127.0.0.1:1", "ftp_proxy": "http://hunter2.test"}

    done = boxes.run(script, ["--backend", "podman", "--workspace", project], code=7, env=company)

    assert done.stdout.startswith("/sys/class/net/lo\n")
    assert "hunter2" not in done.stdout
    assert upstream.last_key == ACME_KEY
    assert (project / "answer").read_bytes() == GREETING
    assert (project / "answer").stat().st_uid == podman.uid
    assert podman.containers() + list(egress.state.glob("sandboxes/*")) == []


def test_a_named_sandbox_survives_a_stop_and_is_purged_whole(egress, podman, boxes, upstream):
    boxes.run("mkdir /workspace/notes && id -u >/workspace/notes/id", ["--name", "box"])
    egress("sandbox", "stop", "box")

    done = boxes.run(f"cat /workspace/notes/id && {CURL}", ["--name", "box"])

    assert done.stdout == f"{recipes.USER}\n{GREETING.decode()}"
    assert upstream.last_key == ACME_KEY
    egress("sandbox", "rm", "--purge", "box")
    assert podman.containers() + list(egress.state.rglob("box")) == []


def test_a_user_other_than_root_can_write_to_a_passing_workspace(egress, boxes):
    egress.configure(sandbox={"backend": "podman", "container_persistent": False})
    write = "echo written >/workspace/file && cat /workspace/file"

    assert boxes.run(write).stdout == "written\n"
    boxes.run("true", ["--name", "box"])
    egress("sandbox", "stop", "box")
    assert boxes.run(write, ["--name", "box"]).stdout == "written\n"


def test_the_wrapper_puts_a_podman_container_behind_the_link(egress, podman, boxes, upstream):
    *prefix, program = egress.program
    wrapper = egress.home / "hermes-egress-docker"
    wrapper.symlink_to(program)
    egress.program = [*prefix, str(wrapper)]
    try:
        container = egress("run", "-d", "--init", boxes.image, "/.hermes-egress/helper", "idle")
        done = egress("exec", container.stdout.strip(), "sh", "-c", CURL)
    finally:
        egress.program = [*prefix, program]

    assert done.stdout == GREETING.decode()
    assert upstream.last_key == ACME_KEY


def test_doctor_proves_the_boundary(egress, podman):
    report = egress("doctor").stdout

    assert "ok    a call's token is swapped for the key" in report
    assert podman.containers() + podman("images", "--quiet").split() == []


def test_the_stream_link_carries_a_call(egress, podman, boxes, upstream):
    boxes.run(f"{BARE_WGET} && exit 7", ["--link", "stream"], code=7)

    assert upstream.last_key == ACME_KEY
    assert podman.containers() + list(egress.state.glob("sandboxes/*")) == []
