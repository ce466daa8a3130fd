"""Each `sandbox:` setting, and its flag, reaches the container."""

import pytest

from harness.containers import Shell
from harness.keys import ACME_KEY, MARK, OTHER_KEY
from harness.launcher import NAMED, become_ordinary_user, refusal

pytestmark = pytest.mark.launching

MIB = 2**20


def test_the_settings_take_effect(egress, launcher, home):
    (home / "data").mkdir()
    (home / "project").mkdir()
    settings = {
        "docker_image": launcher.image,
        "cwd": "/data",
        "container_cpu": 0.5,
        "container_memory": 256,
        "docker_run_as_host_user": True,
        "docker_volumes": ["~/data:/data", "../../project:/project:ro"],
        "docker_env": {"SIZE": 9, "REMOTE": f"key={ACME_KEY}"},
        "docker_forward_env": ["COLOUR"],
        "docker_extra_args": ["--hostname", "box", "-e", "EXTRA=1"],
    }
    egress.configure(sandbox=settings)
    user = become_ordinary_user(egress)

    shell = egress.spawn("run", "sh", env={"COLOUR": "sea green"}, kind=Shell)

    assert shell("echo $PWD $SIZE $COLOUR $EXTRA; cat /etc/hostname") == "/data 9 sea green 1\nbox"
    assert shell("echo $REMOTE") == shell("echo key=$ACME_KEY")
    shell("echo > new")
    assert (home / "data/new").stat().st_uid == user
    assert "Read-only" in shell.attempt("echo > /project/new").output
    container = launcher.inspect()
    assert container["HostConfig"]["NanoCpus"] == 500_000_000
    assert container["HostConfig"]["Memory"] == 256 * MIB
    assert MARK not in str(container)
    egress.configure()  # the key that this test wrote there is no leak


@pytest.mark.parametrize(
    ("flags", "cores", "memory"),
    [
        ([], 1, 5120),
        (["--cpus=0.25", "--memory=1GiB"], 0.25, 1024),
        (["--cpus=0", "--memory=0"], 0, 0),
    ],
)
def test_limits_have_hermes_defaults_and_zero_lifts_them(launcher, flags, cores, memory):
    launcher.shell(flags)

    limits = launcher.inspect()["HostConfig"]
    assert (limits["NanoCpus"], limits["Memory"]) == (cores * 10**9, memory * MIB)


def test_the_disk_limit_is_enforced_or_else_reported_once(launcher):
    shell = launcher.shell(["--disk", "20000"])
    is_enforced = launcher.inspect()["HostConfig"].get("StorageOpt") == {"size": "20000m"}

    assert shell.errors.count("cannot enforce container_disk") == (0 if is_enforced else 1)
    assert "cannot enforce" not in launcher.run("true").stderr


def test_the_current_folder_is_mounted_if_asked_and_judged_like_any(egress, launcher, home):
    egress.configure(sandbox={"docker_mount_cwd_to_workspace": True})
    assert "it would expose" in refusal(launcher)

    (home / "project").mkdir()
    egress.program[:0] = ["env", "--chdir", str(home / "project")]
    launcher.run("echo $PWD > new")
    assert (home / "project/new").read_text() == "/workspace\n"


def test_a_command_is_ended_at_its_timeout_and_flags_override(egress, launcher):
    egress.configure(sandbox={"timeout": 1, "cwd": "/etc"})
    user = become_ordinary_user(egress)

    assert "timed out" in launcher.run("sleep 60", code=124).stderr
    assert launcher.leftovers() == []
    flags = ["--timeout", "0", "-w", "/tmp", "--host-user"]
    assert launcher.run("sleep 1.1; pwd; id -u", flags).stdout == f"/tmp\n{user}\n"


@pytest.mark.parametrize(
    ("settings", "flags"), [({"docker_network": False}, []), ({}, ["--no-network", *NAMED])]
)
def test_an_air_gap_has_no_link_token_or_port(egress, launcher, settings, flags):
    egress.configure(sandbox=settings)
    for port_flag in ("-p", "--host-port"):
        assert "air gap" in refusal(launcher, [*flags, port_flag, "8000"])

    shell = launcher.shell([*flags, "-e", "ACME_KEY"], env={"ACME_KEY": ACME_KEY})

    assert shell("ls /sys/class/net") == "lo"
    assert shell("grep -c : /proc/net/tcp; true") == "0"
    assert "link.sock" not in shell("ls /.hermes-egress")
    assert shell("echo $ACME_KEY$HTTPS_PROXY") == ""
    assert egress.status()["sandboxes"] == []


def test_extra_arguments_that_undo_the_isolation_start_nothing(egress, launcher):
    refused = [
        *("--privileged", "--network host", "--net=bridge", "--pid=host", "--ipc=host", "-p8000"),
        *("--cap-add NET_ADMIN", "--security-opt seccomp=unconfined", "--device /dev/null"),
        *("--userns=host", "--volumes-from other", "--never-heard-of", "-itP", "-e HTTPS_PROXY="),
        *("--name other", "-d", "another-image", "--label"),
    ]
    for arguments in refused:
        egress.configure(sandbox={"docker_extra_args": arguments.split()})
        assert "sandbox.docker_extra_args" in refusal(launcher), arguments
    assert launcher.leftovers() == []


def test_variables_that_undo_the_isolation_start_nothing(egress, launcher):
    for name in ("HTTPS_PROXY", "no_proxy", "ALL_PROXY", "SSL_CERT_FILE"):
        egress.configure(sandbox={"docker_env": {name: "other"}})
        assert f"sandbox.docker_env: {name} is refused" in refusal(launcher)

    for settings in (
        {"docker_env": {"DB_PASSWORD": "hunter2"}},
        {"docker_forward_env": ["DB_PASSWORD"]},
    ):
        egress.configure(sandbox=settings)
        assert "protect DB_PASSWORD" in refusal(launcher, env={"DB_PASSWORD": OTHER_KEY})
    assert launcher.leftovers() == []


def test_a_bad_value_is_refused_by_its_flag(launcher):
    for flag, value in {"--cpus": "-1", "--memory": "1", "--timeout": "soon"}.items():
        assert flag in refusal(launcher, [f"{flag}={value}"])
    for flag in ("--publish", "--host-port"):
        assert flag in refusal(launcher, [flag, "0"])
    assert launcher.leftovers() == []
