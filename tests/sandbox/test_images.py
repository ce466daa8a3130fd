"""Any image works as it is, and its system store trusts the CA."""

import os
from functools import partial

import pytest

from harness import images as recipes
from harness.containers import docker
from harness.images import BARE_WGET, CURL, OTHER_STORES, STORE, USER
from harness.keys import ACME_KEY
from harness.upstream import PLAIN
from provider import GREETING

pytestmark = pytest.mark.launching

NAMINGS = pytest.mark.parametrize("naming", [[], ["--name", "box"]], ids=["unnamed", "named"])


@pytest.fixture
def use(configured, sandboxes, images):
    def choose(recipe, *arguments):
        sandboxes.image = images(recipe.__name__, partial(recipe, *arguments))

    return choose


@NAMINGS
def test_a_musl_image_without_a_shell_makes_a_swapped_call(
    egress, sandboxes, use, plain_upstream, tmp_path, naming
):
    egress.configure(credentials={"ACME_KEY": {"hosts": [PLAIN], "plaintext": True}})
    use(recipes.musl_image, tmp_path)

    done = egress(*sandboxes.arguments("client", PLAIN, flags=naming))

    assert done.stdout.endswith(GREETING.decode())
    assert plain_upstream.last_key == ACME_KEY


@NAMINGS
def test_an_image_keeps_its_own_user_who_can_write_and_trusts_the_ca(
    sandboxes, use, upstream, naming
):
    use(recipes.user_image)
    umask = os.umask(0o077)  # what we mount has to be readable in spite of it
    try:
        done = sandboxes.run(f"id -u >/workspace/id && cat /workspace/id && {BARE_WGET}", naming)
    finally:
        os.umask(umask)

    assert done.stdout == f"{USER}\n{GREETING.decode()}"
    assert upstream.last_key == ACME_KEY


def test_a_user_other_than_root_can_write_to_the_tmpfs_of_a_restarted_sandbox(
    egress, sandboxes, use
):
    egress.configure(sandbox={"container_persistent": False})
    use(recipes.user_image)
    sandboxes.run("echo old >/workspace/old", ["--name", "box"])
    volumes = {mount.get("Name") for mount in sandboxes.inspect()["Mounts"]}
    egress("sandbox", "stop", "box")

    done = sandboxes.run(
        "mkdir /workspace/a /root/b && echo /workspace/* /root/*", ["--name", "box"]
    )

    assert done.stdout == "/workspace/a /root/b\n"
    egress("sandbox", "rm", "box")
    assert not volumes & set(docker("volume", "ls", "--quiet").split())


@NAMINGS
def test_an_entrypoint_runs_before_the_command_or_the_images_own(
    egress, sandboxes, use, upstream, naming
):
    use(recipes.entrypoint_image)

    assert sandboxes.run(f"echo $ENTERED; {CURL}", naming).stdout == f"yes\n{GREETING.decode()}"
    assert upstream.last_key == ACME_KEY
    assert egress(*sandboxes.arguments(flags=naming)).stdout == "yes\n"


@NAMINGS
def test_an_images_own_init_is_process_one(sandboxes, use, upstream, tmp_path, naming):
    use(recipes.own_init_image, tmp_path)

    assert sandboxes.run(f"{CURL} && cat /run/init.pid", naming).stdout == f"{GREETING.decode()}1\n"
    assert upstream.last_key == ACME_KEY


@pytest.mark.parametrize("extra", [[], ["--read-only"]], ids=["writable", "read-only"])
def test_an_image_without_a_store_is_given_one(egress, sandboxes, use, upstream, extra):
    egress.configure(sandbox={"docker_extra_args": extra})
    use(recipes.tools_image)

    assert sandboxes.run(BARE_WGET).stdout == GREETING.decode()
    assert upstream.last_key == ACME_KEY


@pytest.mark.parametrize("user", [0, USER])
def test_the_stores_of_other_distributions_trust_the_ca(egress, sandboxes, use, user):
    egress.configure(sandbox={"docker_extra_args": [f"--user={user}"]})
    use(recipes.other_stores_image)

    done = sandboxes.run(
        " && ".join(f"{CURL} --cacert {store} --capath /" for store in OTHER_STORES)
    )

    assert done.stdout == 2 * GREETING.decode()


def test_root_can_write_the_store_anew_and_it_still_trusts_the_ca(
    public_roots, sandboxes, use, upstream
):
    use(recipes.debian_store_image)

    done = sandboxes.run(f"{BARE_WGET} && rm {STORE} && update-ca-certificates >&2 && {BARE_WGET}")

    assert done.stdout == 2 * GREETING.decode()
    assert upstream.last_key == ACME_KEY


@pytest.mark.parametrize(
    ("recipe", "volume"),
    [
        (recipes.tools_image, f"certs/ca-certificates.crt:{STORE}"),
        (recipes.tools_image, "certs:/etc/ssl/certs"),
        (recipes.tools_image, "certs:/etc/ssl/certs:ro"),
        (recipes.user_image, f"certs/ca-certificates.crt:{STORE}:ro"),
    ],
    ids=["file", "folder", "read-only folder", "file, not root"],
)
def test_a_store_mounted_from_the_host_is_left_as_it_is(egress, sandboxes, use, recipe, volume):
    folder = egress.home / "certs"
    folder.mkdir()
    (folder / "ca-certificates.crt").write_text("the host's roots\n")
    use(recipe)

    assert sandboxes.run(CURL, ["-v", f"{egress.home}/{volume}"]).stdout == GREETING.decode()
    assert [file.read_text() for file in folder.iterdir()] == ["the host's roots\n"]
