"""A sandbox feels like the machine: its terminal, its settings, its folders, its names and git."""

import shlex
import subprocess

import pytest

from harness.backends import Bwrap, on
from harness.git_server import GitServer
from harness.keys import ACME_KEY, basic
from harness.launcher import ECHO_SERVER, NAMED, port_of
from harness.processes import Terminal
from harness.project import EMAIL, NAME
from harness.upstream import API, DOCS

WORKSPACE = ["--workspace", "."]
TERMINALS = on("bwrap", "docker", "podman", "stream", "ssh", "apptainer")
FOLDERS = on("bwrap", "docker", "podman", "apptainer")
UPLOAD_PACK = {"Content-Type": "application/x-git-upload-pack-request"}


def on_terminal(egress, backend, script, flags=(), **options) -> Terminal:
    return egress.on_terminal(*backend.arguments("sh", "-c", script, flags=flags), **options)


def suspend_and_resume(egress, arguments):
    program, egress.program = egress.program, ["bash", "--norc", "-i"]
    terminal = egress.on_terminal(env={"PS1": "host> "})
    egress.program = program
    terminal.answer("host> ", shlex.join([*program, *map(str, arguments)]))
    terminal.expect(r"\nready")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.answer("host> ", "echo $((6 * 7))")
    terminal.expect("42")
    terminal.resize(31, 91)
    terminal.answer("host> ", "fg")
    terminal.answer("resumed", "typed")
    terminal.expect("got typed.*31 91")
    terminal.answer("host> ", "exit $?")
    assert terminal.wait() == 7


SUSPENDED = r"""$| = 1; $SIG{CONT} = sub { print "resu", "med\n" }; print "ready\n";
    $line = <STDIN> until $line; print "got $line"; system "stty size"; exit 7"""


@TERMINALS
def test_ctrl_z_gives_the_hosts_prompt_and_fg_goes_on(egress, backend):
    suspend_and_resume(egress, backend.arguments("perl", "-e", SUSPENDED.replace("\n", " ")))


@on("docker")
def test_ctrl_z_works_in_a_named_container_whose_other_processes_stay(egress, backend):
    assert on_terminal(egress, backend, f"trap '' HUP; {ECHO_SERVER}", NAMED).wait() == 0
    command = ("perl", "-e", SUSPENDED.replace("\n", " "))
    suspend_and_resume(egress, backend.arguments(*command, flags=NAMED))

    assert "listen(S" in backend.run("cat /proc/[0-9]*/cmdline", NAMED, code=None).stdout


@TERMINALS
def test_each_key_arrives_at_once(egress, backend):
    script = r"""stty raw -echo; echo ready
        perl -e '$| = 1; for (1..3) { sysread STDIN, $key, 1; print "key ", ord($key), "." }'
        exit 5"""
    terminal = on_terminal(egress, backend, script)
    terminal.expect("ready")

    for key in "\x10\x11x":
        terminal.type(key)
        terminal.expect(rf"key {ord(key)}\.")

    assert terminal.wait() == 5


@on("bwrap", "docker")
def test_a_resize_in_the_first_instant_arrives(egress, backend):
    wait = 'echo ready; until [ "$(stty size)" = "40 120" ]; do sleep 0.05; done'
    for moment in ("gets tokens", "ready") * 2:
        terminal = on_terminal(egress, backend, wait)
        terminal.expect(moment)
        terminal.resize(40, 120)
        assert terminal.wait() == 0


@on("bwrap", "docker")
def test_the_terminal_type_and_the_time_zone_are_the_hosts(egress, backend):
    settings = {"TERM": "screen-256color", "COLORTERM": "truecolor", "TZ": "Asia/Kolkata"}
    script = 'echo "[$TERM $COLORTERM $(date +%z) $(env | grep -c HERMES_EGRESS_[TL])]"'

    on_terminal(egress, backend, script, env=settings).expect(
        r"\[screen-256color truecolor \+0530 0]"
    )
    given = on_terminal(egress, backend, script, ["-e", "TERM=vt100", "-e", "TZ=UTC"], env=settings)
    given.expect(r"\[vt100 truecolor \+0000 0]")


def test_a_terminal_or_a_language_that_the_sandbox_lacks_gives_way_to_one_that_works(configured):
    box, script = Bwrap(configured), 'echo "[$TERM $LANG]"'
    unknown = {"TERM": "xterm-unheard-of", "LANG": "xx_XX.UTF-8"}

    on_terminal(configured, box, script, env=unknown).expect(r"\[xterm-256color C.UTF-8]")
    assert box.run("echo $LANG", env={"LANG": "C.utf8"}).stdout == "C.utf8\n"


@FOLDERS
def test_a_program_in_tmp_runs_and_tmp_is_roomy(backend):
    script = """set -e; for folder in /tmp /var/tmp; do cp /bin/cat $folder
        $folder/cat --version >/dev/null; done; dd if=/dev/zero of=/tmp/large bs=1M count=600"""
    assert "600+0 records out" in backend.run(script).stderr


@FOLDERS
def test_a_workspace_is_at_its_own_path_too_with_the_same_protection(backend, project):
    project.commit({"README": "one\n"})

    done = backend.run(
        f"pwd; cd {project.path}; echo two >README; git commit -qam Work; git config a.b c;"
        "echo x >.git/hooks/pre-commit",
        WORKSPACE,
        code=None,
    )

    assert done.stdout == "/workspace\n"
    assert project.git("log", "-1", "--format=%an %ae %s") == f"{NAME} {EMAIL} Work"
    assert "[a]" not in (project / ".git/config").read_text()
    assert not (project / ".git/hooks/pre-commit").exists()
    assert "`git push -u` need --copy" in done.stderr


@on("bwrap", "docker")
def test_git_works_in_a_worktree_with_the_same_protection(egress, backend, project):
    project.commit({"README": "one\n"})
    for name in ("tree", "other"):
        project.git("worktree", "add", "--quiet", f"../{name}", "-b", name)
    egress.folder = egress.home / "tree"
    kept = ["config", "hooks/pre-commit", "commondir", "worktrees/other/HEAD"]
    kept += [f"worktrees/tree/{name}" for name in ("commondir", "gitdir", "config.worktree")]
    attempts = "; ".join(f"echo evil >>{project.path}/.git/{name}" for name in kept)

    backend.run(f"{attempts}; echo evil >>.git; echo two >README; git commit -qam Work", WORKSPACE)

    assert project.git("log", "-1", "--format=%s", "tree") == "Work"
    found = subprocess.run(
        ["grep", "-rl", "evil", project / ".git", egress.folder], capture_output=True
    )
    assert found.stdout == b""


def test_a_forged_worktree_pointer_mounts_no_other_repository(egress, configured, project):
    project.commit({"README": "one\n"})
    project.git("worktree", "add", "--quiet", "../tree")
    forged = egress.home / "forged"
    forged.mkdir()
    (forged / ".git").write_text((egress.home / "tree/.git").read_text())

    done = Bwrap(egress).run(f"ls {project.path}/.git", ["--workspace", forged], code=None)

    assert "No such file" in done.stderr


def test_programs_find_their_settings_in_etc_and_no_secret_is_there(configured):
    box = Bwrap(configured)

    assert box.run("cat /etc/bash.bashrc /etc/magic.mime /etc/host.conf; true").stdout != ""
    assert box.run("nproc; ls /sys/devices/system/cpu/online").returncode == 0
    shown = box.run("ls /etc/; ls /etc/ssh/ /etc/ssl/private/; true").stdout.split()
    assert "bash.bashrc" in shown
    assert not {"shadow", "machine-id", "ssh_host_ed25519_key", "environment"} & set(shown)


@on("bwrap", "docker", "podman", "apptainer", "stream")
def test_every_name_for_the_sandbox_stays_inside_and_the_hosts_port_has_dockers_name(
    backend, plain_upstream
):
    server = r"""perl -e 'socket(S, 2, 1, 0); bind(S, pack("Sn C4 x8", 2, 8000, 0, 0, 0, 0)) or die;
        listen(S, 8); exit if fork; close STDOUT; close STDERR; while (accept(C, S)) {
        sysread(C, $_, 9999); syswrite(C, "HTTP/1.0 200 OK\r\n\r\ninside "); close C }'"""
    names = "0.0.0.0 localhost app.localhost $(cat /proc/sys/kernel/hostname)"
    port = port_of(plain_upstream)

    done = backend.run(
        f"{server}; for name in {names}; do curl -sS http://$name:8000/; done;"
        f"curl -sS http://host.docker.internal:{port}/",
        ["--host-port", port],
    )

    assert done.stdout == "inside " * 4 + "hello from the provider\n"


@pytest.mark.heavy
def test_npm_trusts_us_whatever_cafile_the_project_names(egress, configured, project, upstream):
    project.write({".npmrc": f"cafile=other.pem\nregistry=https://{DOCS}/\n", "package.json": "{}"})
    project.write({"other.pem": (egress.home / "root.pem").read_text()})
    upstream.routes["/-/ping"] = lambda call: call.reply(b"{}")

    Bwrap(egress).run("npm ping --fetch-retries=0 --no-update-notifier", WORKSPACE)

    assert upstream.last.path == "/-/ping"


@on("docker")
def test_a_named_sandbox_remembers_its_variables_but_no_secret(egress, backend):
    secrets = ["-e", f"URL=x?k={ACME_KEY}", "-e", "A_PASSWORD=hunter2", "--expose", "A_PASSWORD"]
    backend.run("true", [*NAMED, "-e", "A=1", "-e", "B=1", *secrets])
    backend.run("true", [*NAMED, "-e", "B=2"])

    assert backend.run("echo $A $B [$A_PASSWORD]", NAMED).stdout == "1 2 []\n"
    assert "hunter2" not in (egress.state / "sandboxes/dev/record.json").read_text()


@pytest.mark.parametrize("remote", [f"git@{API}:project.git", f"ssh://git@{API}/project.git"])
def test_a_remote_for_ssh_is_reached_over_https_with_the_token(
    configured, upstream, tmp_path, remote
):
    upstream.routes["/project.git"] = GitServer(tmp_path, basic("x-access-token", ACME_KEY))

    done = Bwrap(configured).run(f"git clone -q {remote} p && cat p/README")

    assert done.stdout == GitServer.README + "\n", done.stderr


@pytest.mark.parametrize("version", [0, 2])
def test_a_read_only_host_can_be_cloned_from_but_not_pushed_to(egress, upstream, tmp_path, version):
    upstream.routes["/project.git"] = server = GitServer(tmp_path, None)
    server.add_branches(40)  # so that git compresses its request
    egress.serve(allow=[{"host": DOCS, "methods": ["GET", "HEAD"]}])
    box, clone = (
        Bwrap(egress),
        f"git -c protocol.version={version} clone -q https://{DOCS}/project.git p",
    )
    assert "403" in box.run(clone, code=128).stderr

    egress("allow", "--read-only", DOCS)
    done = box.run(f"{clone} && cat p/README && git -C p push -q origin HEAD:new", code=1)

    assert done.stdout == GitServer.README + "\n"
    assert "HTTP 403" in done.stderr
    assert "gzip" in [request.header("Content-Encoding") for request in upstream.requests]
    assert "/project.git/git-receive-pack" not in [request.path for request in upstream.requests]


@pytest.mark.parametrize(
    ("target", "fields", "body"),
    [
        ("/r/git-upload-pack", UPLOAD_PACK, b"anything at all"),
        ("/r/git-upload-pack", UPLOAD_PACK, b"0011command=push\n0000"),
        ("/r/git-upload-pack", UPLOAD_PACK, b"0009done\nPACK"),
        ("/r/git-upload-pack", UPLOAD_PACK | {"Content-Encoding": "gzip"}, b"0009done\n"),
        ("/r/git-upload-pack", {"Content-Type": "application/json"}, b"0009done\n"),
        ("/upload?/git-upload-pack", UPLOAD_PACK, b"0009done\n"),
        ("/r/git-receive-pack", UPLOAD_PACK, b"0009done\n"),
    ],
)
def test_no_other_post_passes_for_a_git_fetch(egress, upstream, target, fields, body):
    proxy = egress.serve(allow=[{"host": DOCS, "methods": ["GET"], "git_fetch": True}])

    assert proxy.request("POST", f"https://{DOCS}{target}", fields, body).status == 403
    assert upstream.requests == []
    assert (
        proxy.request(
            "POST", f"https://{DOCS}/r/git-upload-pack", UPLOAD_PACK, b"0009done\n"
        ).status
        == 200
    )
