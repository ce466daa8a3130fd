"""What goes into a copy of a project, and how long a copy lasts."""

import os
import signal
import subprocess

import pytest

from harness.backends import Bwrap, need, on
from harness.keys import ACME_KEY, OPENROUTER_KEY
from harness.launcher import CALL, NAMED, become_ordinary_user, listed, refusal
from harness.project import EMAIL, NAME
from harness.upstream import DENIED
from harness.waiting import wait_for

COPY = ["--copy", "."]


@pytest.fixture
def box(configured, project):
    project.commit({"README": "one\n", "src/main.c": "int x;\n", ".gitignore": ".env\n*.log\n"})
    return Bwrap(configured)


@on("bwrap", "docker", "podman", "apptainer")
def test_work_in_a_copy_reaches_the_project_only_by_apply(egress, backend, project, upstream):
    project.commit({"README": "one\n", "old": "old\n", ".gitignore": ".env\n*.log\n"})
    project.write({".env": f"ACME_KEY={ACME_KEY}\n"})
    before = project.contents()

    done = backend.run(
        f"pwd; . ./.env; {CALL}; echo two >>README; rm old; echo x >new.log; git commit -qam Work;"
        "git log -1 --format='%an <%ae>'; git config --list | grep -c signingkey;"
        "echo new >/workspace/new",
        COPY,
    )

    assert done.stdout.splitlines() == [str(project.path), f"{NAME} <{EMAIL}>", "0"]
    assert upstream.last_key == ACME_KEY
    assert "hermes-egress apply project-" in done.stderr
    assert project.contents() == before
    assert "+two" in egress("diff").stdout
    egress("apply")
    assert project.git("status", "--short", "--ignored") == " M README\n D old\n?? new\n!! .env"
    assert (project / ".env").read_text() == f"ACME_KEY={ACME_KEY}\n"


@on("docker")
def test_an_ordinary_user_can_apply_and_discard_what_a_container_wrote(egress, backend, project):
    project.commit({"README": "one\n"})
    user = become_ordinary_user(egress)

    done = backend.run("whoami; mkdir -p a/b; echo x >a/b/c; chmod 500 a/b", COPY)
    egress("apply")

    assert done.stdout == "sandbox\n"
    assert (project / "a/b/c").stat().st_uid == user
    assert project.copies == []


def test_a_copy_has_what_git_sees_and_dependencies_but_no_other_ignored_file(box, project):
    project.commit({".gitignore": "*.log\nnode_modules\n.venv\ndata/\n"}, "Ignore")
    project.write({"README": "edited\n", "staged": "", "untracked": "", "a.log": "", "data/x": ""})
    project.write({"node_modules/m/index.js": "", ".venv/pyvenv.cfg": ""})
    project.git("add", "staged")
    script = "git status --short --ignored; git log --format=%s"

    done = box.run(script, COPY)

    status = " M README\nA  staged\n?? untracked\n!! .venv/\n!! node_modules/\n"
    assert done.stdout == status + "Ignore\nBegin\n"
    assert "left out 2 ignored paths (a.log, data); --include PATH" in done.stderr
    assert "!! data/" in box.run(script, [*COPY, "--include", "./data/"]).stdout


@pytest.mark.parametrize("path", ["missing", "..", "../.gitconfig", ".git/config", "."])
def test_include_takes_only_a_path_of_the_project(box, project, path):
    assert "no such file among the project's" in refusal(box, [*COPY, "--include", path])
    assert project.copies == []


def test_a_folder_that_is_no_repository_is_copied_whole(egress, configured, project):
    project.write({"a.log": "one\n", "deep/b": "b\n"})

    assert Bwrap(egress).run("cat deep/b; echo two >>a.log", COPY).stdout == "b\n"
    egress("apply")

    assert (project / "a.log").read_text() == "one\ntwo\n"
    assert not (project / ".git").exists()


def test_the_copys_git_is_writable_and_has_no_password_and_no_hook(box, project):
    project.git("remote", "add", "origin", "https://me:hunter2secret@forge.acme.test/a/b.git")
    project.git("config", "http.extraHeader", "Authorization: hunter2secret")
    project.write({".git/hooks/pre-commit": "hunter2secret"})

    done = box.run(
        "git remote get-url origin; git config a.b c; git init -q --bare /tmp/r;"
        "git remote add r /tmp/r; git push -qu r main; grep -r hunter2secret .git; true",
        COPY,
    )

    assert done.stdout.splitlines()[0] == "https://forge.acme.test/a/b.git"
    assert "hunter2" not in done.stdout
    assert "error" not in done.stderr


def test_a_worktree_and_a_submodule_are_copied_as_working_repositories(egress, box, project):
    project.git("clone", "--quiet", ".", "../library")
    project.git("submodule", "--quiet", "add", "../library", "lib")
    project.commit({}, "Add the library")
    project.git("worktree", "add", "--quiet", "../tree", "-b", "topic")
    project.git("-C", "../tree", "submodule", "--quiet", "update", "--init")
    project.write({".git/info/exclude": "scratch\n"})
    egress.folder = egress.home / "tree"

    done = box.run(
        "touch scratch; git status -s; git branch --show-current; git -C lib log --format=%s;"
        "echo x >lib/README",
        COPY,
    )
    egress("apply")

    assert done.stdout == "topic\nBegin\n"
    assert (egress.folder / "lib/README").read_text() == "x\n"
    assert not (egress.folder / "scratch").exists()


def test_env_files_are_written_anew_and_never_come_back(egress, box, project):
    text = (
        f"export ACME_KEY='{ACME_KEY}'\r\nURL=https://x.test/?key={OPENROUTER_KEY}\r\n"
        "DB_PASSWORD=hunter2secret\r\nSMTP_PASSWORD=shown-on-request\r\nPORT=3000\r\n"
        "# OLD_TOKEN=hunter2secret\r\nDSN2=postgres://u:hunter2secret@db.acme.test/x\r\n"
    )
    project.write(
        {".env": b"\xef\xbb\xbf" + text.encode(), "web/.env.local": "A_KEY=hunter2secret"}
    )

    done = box.run(
        'cat .env web/.env.local; . ./.env; echo "[$ACME_KEY]"; echo changed >.env',
        [*COPY, "--expose", "SMTP_PASSWORD"],
    )

    assert "hunter2secret" not in done.stdout
    for kept in ("[hegress", "?key=sk-or-v1-hegress", "PORT=3000", "=shown-on-request"):
        assert kept in done.stdout
    assert "emptied DB_PASSWORD, DSN2" in done.stderr
    assert "`hermes-egress protect DB_PASSWORD HOST`" in done.stderr
    assert ".env was changed in the copy, but stays there" in egress("apply").stderr
    assert (project / ".env").read_bytes().endswith(text.encode())


def test_a_file_with_a_protected_key_is_left_out_and_is_not_deleted_by_apply(egress, box, project):
    project.write({"notes.txt": f"the key is {ACME_KEY}\n", "image.bin": b"\0" + ACME_KEY.encode()})

    done = box.run("ls; echo x >new", COPY)
    egress("apply")

    assert done.stdout.split() == ["README", "src"]
    assert "left out notes.txt, which holds a protected key" in done.stderr
    assert ACME_KEY in (project / "notes.txt").read_text()


def test_a_key_in_the_history_keeps_the_history_out(egress, box, project):
    project.commit({"settings": ACME_KEY}, "Oops")
    project.commit({"settings": "clean\n"}, "Mend")

    done = box.run("git cat-file --batch-all-objects --batch | cat -v; echo x >settings", COPY)
    egress("apply")

    assert "clean" in done.stdout  # and the harness fails any test that prints a key
    assert "git's history holds a protected key" in done.stderr
    assert project.git("status", "--short") == " M settings"


def test_the_home_is_not_copied(egress, box):
    assert "holds your home; go to a project's folder" in refusal(box, ["--copy", egress.home])
    assert "leave one of them out" in refusal(box, [*COPY, "--workspace", "."])


def test_a_copy_without_changes_goes_by_itself(egress, box, project):
    done = box.run("git status; touch README; echo x >a.log", COPY)

    assert project.copies == []
    assert "apply" not in done.stderr
    assert "this project has no copy" in egress("diff", code=1).stderr


@on("bwrap", "docker")
def test_a_named_sandbox_goes_on_in_its_copy_which_outlives_rm(egress, backend, project):
    project.commit({"README": "one\n"})
    backend.run("echo work >new", [*NAMED, *COPY])

    assert backend.run("cat new", NAMED).stdout == "work\n"
    assert listed(egress)["dev"]["unapplied"] == "1 file changed"
    assert "has unapplied work" in egress("sandbox", "rm", "dev").stdout
    assert f"a copy of {project.path}; unapplied: 1 file" in egress("sandbox", "ls").stdout
    assert "+work" in egress("diff", "dev").stdout

    egress("sandbox", "rm", "--purge", "dev")
    assert project.copies == []
    assert listed(egress) == {}


def test_work_survives_the_death_of_the_launcher_and_the_daemon(egress, box, project):
    shell = box.shell(COPY)
    shell("echo work >new")
    assert "working in the copy" in egress("discard", code=1).stderr
    shell.process.send_signal(signal.SIGKILL)
    wait_for("the sandbox's end", lambda: not egress.status()["sandboxes"])
    egress("stop")

    egress("apply")

    assert (project / "new").read_text() == "work\n"


def test_of_several_copies_one_has_to_be_named(egress, box, project):
    box.run("echo a >a", COPY)
    box.run("echo b >b", COPY)
    first, second = (folder.parent.name for folder in project.copies)

    offered = egress("apply", code=2).stderr.partition("name one of ")[2]
    assert sorted(offered.strip().split(", ")) == [first, second]
    egress("discard", first)
    egress.folder = project / "src"
    egress("apply")

    assert len(project.git("status", "--short").splitlines()) == 1


def test_on_a_terminal_the_user_sees_the_changes_and_the_refusals_and_is_asked(
    egress, box, project
):
    script = f"echo two >>README; curl -s https://{DENIED}/ >/dev/null"
    terminal = egress.on_terminal(*box.arguments("sh", "-c", script, flags=COPY))

    terminal.expect(f"hermes-egress allow {DENIED}")
    terminal.expect(r"M README +\+1 -0")
    terminal.answer(r"discard\? ", "d")
    terminal.expect(r"\+two")
    terminal.answer(r"discard\? ", "a")

    assert terminal.wait() == 0
    assert (project / "README").read_text() == "one\ntwo\n"


@pytest.mark.parametrize(("answer", "copies"), [("", 1), ("k", 1), ("discard", 0)])
def test_on_a_terminal_the_work_can_be_kept_or_discarded(egress, box, project, answer, copies):
    terminal = egress.on_terminal(*box.arguments("sh", "-c", "echo x >new; exit 3", flags=COPY))
    terminal.answer(r"discard\? ", answer)

    assert terminal.wait() == 3
    assert len(project.copies) == copies
    assert not (project / "new").exists()


def test_too_little_disk_is_an_error_before_the_start(egress, box, project):
    project.write({"large": os.urandom(3 << 20)})
    egress("start")
    (egress.state / "copies").mkdir()
    mount = f'mount -t tmpfs -o size=2m small {egress.state}/copies && exec "$@"'
    egress.program[:0] = [need("unshare"), "--map-root-user", "--mount", "sh", "-c", mount, "sh"]

    assert "MiB free" in refusal(box, COPY)


def test_a_named_pipe_in_the_project_is_passed_over(box, project):
    subprocess.run(["mkfifo", project / ".env", project / "pipe"], check=True)

    assert box.run("ls -A", COPY).stdout.split() == [".git", ".gitignore", "README", "src"]


def test_including_a_folder_does_not_hide_its_other_files(egress, box, project):
    project.write({"src/a.log": "", "src/draft.c": "mine\n", "logs/b.log": ""})

    box.run(
        "cat src/a.log logs/b.log && echo int y >>src/main.c && echo x >logs/README",
        [*COPY, "--include", "src", "--include", "logs"],
    )
    egress("apply")

    assert project.git("status", "--short") == " M src/main.c\n?? logs/\n?? src/draft.c"


def test_a_key_in_an_untracked_file_is_not_stored_and_costs_no_history(box, project):
    project.write({"notes.txt": f"the key is {ACME_KEY}\n", "id": "Xq3" * 10})

    done = box.run("git log --format=%s; echo x >>id", COPY)

    store = project.copies[0].parent / "store"
    stored = project.git("-C", store, "cat-file", "--batch-all-objects", "--batch-check")
    assert project.git("hash-object", "notes.txt") not in stored
    assert project.git("hash-object", "id") in stored
    assert done.stdout == "Begin\n"


@pytest.mark.parametrize("is_packed", [False, True])
def test_ignored_files_in_the_stash_stay_outside(box, project, is_packed):
    project.write({".env": "DB_PASSWORD=hunter2secret\n"})
    project.git("stash", "--quiet", "--all")
    project.write({"staged": "kept\n"})
    project.git("add", "staged")
    if is_packed:
        project.git("gc", "--quiet")

    done = box.run("git fsck && git cat-file --batch-all-objects --batch | cat -v", COPY)

    assert "kept" in done.stdout
    assert "hunter2secret" not in done.stdout
    assert project.copies == []


@pytest.mark.parametrize(
    "work",
    [
        "echo x >>README; git stash -q",
        "echo x >.env.production",
        "truncate -s 300M model.bin",
        "cd lib; git switch -qc side; echo x >>README; git commit -qam Work; git switch -q -",
        "git worktree add -q --detach tree.log; echo x >tree.log/new",
    ],
)
def test_work_that_apply_cannot_bring_stays_until_it_is_discarded(egress, box, project, work):
    project.git("clone", "--quiet", ".", "../library")
    project.git("submodule", "--quiet", "add", "../library", "lib")
    box.run(work, COPY)

    assert "until `hermes-egress discard" in egress("apply").stdout
    box.run("true", COPY)

    assert len(project.copies) == 1


def test_a_mount_in_the_copy_is_no_change(egress, box, project):
    data = egress.home / "data"
    data.mkdir()
    (data / "rows").write_text("rows\n")
    (project / "data").symlink_to(data)
    mounts = ["-v", f"{data}:/workspace/data", "-v", f"{data}/rows:/workspace/src/rows"]

    assert box.run("cat data/rows src/rows", [*COPY, *mounts]).stdout == "rows\nrows\n"
    assert project.copies == []
