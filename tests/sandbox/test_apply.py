"""`diff` and `apply`: what comes back from a copy, which is hostile input."""

import os
import signal
import subprocess

import pytest

from harness.backends import Bwrap, need
from harness.waiting import wait_for

COPY = ["--copy", "."]
LINES = "".join(f"line {number}\n" for number in range(1, 21))


@pytest.fixture
def box(configured, project):
    project.commit({"README": LINES, "src/main.c": "int x;\n", ".gitignore": "*.log\n"})
    return Bwrap(configured)


def test_everything_that_git_tracks_comes_back(egress, box, project):
    project.commit({"tool": "#!/bin/sh\n", "gone/only": "x", "file": "f", "folder/a": "a"}, "More")
    project.commit({".gitattributes": "* text=auto eol=crlf\n*.id ident\n"}, "Attributes")
    script = r"""
        chmod +x tool; mv src/main.c src/moved.c; rm -r gone; ln -s /etc/passwd link
        head -c 70000 /dev/urandom >binary; printf 'a\r\nb\n$Id$' >mixed.id; : >empty
        rm file; mkdir file; echo in >file/in; rm -r folder; ln -s src folder
        for name in ' a b ' -rf '"q"' 'é' "$(printf 'a\nb')" "$(printf '\377\033[2J')" '*' 'a\b'; do
            echo odd >"./$name"
        done
    """
    box.run(script, ["--name", "dev", *COPY])

    egress("apply")

    assert project.contents() == project.contents(project.copies[0])
    assert len(project.contents()) == 19
    assert not (project / "gone").exists()
    assert egress("diff").stdout == ""


def test_new_ignored_files_stay_behind_unless_git_was_made_to_track_them(egress, box, project):
    box.run("echo x >a.log; echo y >b.log; git add -f b.log; mkdir o; echo '*' >o/.gitignore", COPY)
    egress("apply")

    assert project.git("status", "--short", "--ignored") == "!! b.log"


def test_edits_on_the_host_stay(egress, box, project):
    box.run("sed -i 's/line 20/from inside/' README; echo int y\\; >>src/main.c", COPY)
    project.write({"README": LINES.replace("line 1\n", "from the host\n"), "mine": "x"})

    egress("apply")

    merged = LINES.replace("line 1\n", "from the host\n").replace("line 20", "from inside")
    assert (project / "README").read_text() == merged
    assert project.git("status", "--short") == " M README\n M src/main.c\n?? mine"


@pytest.mark.parametrize(
    ("inside", "on_host", "named"),
    [
        ("echo a >README", "echo b >README", "README"),
        ("rm README", "echo b >>README", "README"),
        ("echo a >>README", "rm README", "README"),
        ("echo a >new", "echo b >new", "new"),
        ("mkdir new; echo a >new/a", "echo b >new", "new"),
        ("echo a >new", "mkdir new; echo b >new/b.log", "new"),
        ("echo a >x.log; git add -f x.log", "echo b >x.log", "x.log"),
    ],
)
def test_on_a_conflict_nothing_is_written(egress, box, project, inside, on_host, named):
    box.run(f"{inside}; echo harmless >other", COPY)
    subprocess.run(on_host, shell=True, cwd=project.path, check=True)
    before = project.contents()

    done = egress("apply", code=1)

    assert f"conflict: {named}" in done.stderr
    assert project.contents() == before
    assert len(project.copies) == 1


def test_apply_can_be_repeated_while_the_sandbox_runs(egress, box, project):
    shell = box.shell(COPY)
    shell("echo first >>README; echo x >new")
    egress("apply")
    shell("echo second >>README; rm new")
    egress("apply")

    assert (project / "README").read_text() == LINES + "first\nsecond\n"
    assert not (project / "new").exists()
    assert shell.leave() == 0
    assert project.copies == []


def test_a_branch_has_the_commits_and_the_working_tree_is_left_alone(egress, box, project):
    shell = box.shell(COPY)
    shell("echo a >a; git add a; git commit -qm First")
    project.write({"README": "mine\n"})
    egress("apply", "--branch", "agent/work")
    shell("echo b >b; git add b; git commit -qm Second; echo c >c")
    egress("apply", "--branch", "agent/work")

    subjects = project.git("log", "--format=%s", "agent/work").splitlines()
    assert subjects[1:] == ["Second", "First", "Begin"]
    assert project.git("show", "agent/work:c") == "c"
    assert project.git("status", "--short", "--branch") == "## main\n M README"
    assert "main" in egress("apply", "--branch", "main", code=1).stderr
    project.git("fsck", "--strict")


def test_nothing_from_the_copys_git_or_attributes_is_run_on_the_host(egress, box, project):
    mark = egress.home / "ran"
    project.git("config", "filter.mine.clean", f"touch {mark}-by-attribute")
    run = f"touch {mark}"
    box.run(
        f"""echo x >>README; git commit -qam Work; echo y >>README
        echo '* filter=evil diff=evil merge=evil' | tee .git/info/attributes >.gitattributes
        echo 'README filter=mine' >>.gitattributes; mkdir -p .git/hooks
        for hook in post-checkout reference-transaction post-index-change pre-push; do
            printf '#!/bin/sh\\n{run}\\n' >.git/hooks/$hook; chmod +x .git/hooks/$hook
        done
        for key in core.fsmonitor core.pager core.alternateRefsCommand filter.evil.clean \\
            filter.evil.smudge diff.external diff.evil.textconv merge.evil.driver \\
            uploadpack.packObjectsHook; do git config $key '{run}'; done""",
        COPY,
    )
    project.write({"README": "mine\n" + LINES})

    for command in (["sandbox", "ls"], ["diff"], ["apply", "--branch", "b"], ["apply"]):
        egress(*command)

    assert (project / "README").read_text() == "mine\n" + LINES + "x\ny\n"
    assert list(egress.home.glob("ran*")) == []


@pytest.mark.parametrize(
    "damage",
    [
        "rm -rf .git",
        "rm -rf .git; ln -s {outside}/.git .git",
        "rm -rf .git; echo 'gitdir: {outside}/.git' >.git",
        "mkdir -p .git/objects/info; echo {outside}/.git/objects >.git/objects/info/alternates;"
        "echo {commit} >.git/refs/heads/main",
        "rm -rf .git/objects; ln -s {outside}/.git/objects .git/objects; echo {commit} >.git/HEAD",
        "rm .git/index .git/HEAD .gitignore; mkfifo .git/index .git/HEAD .gitignore",
        "echo junk >.git/index; echo junk >.git/packed-refs",
        "rm -r src; ln -s {outside} src",
        "ln -sf {outside}/secret .gitignore",
    ],
)
def test_no_link_or_pointer_in_the_copy_is_followed(egress, box, project, damage):
    outside = egress.home / "outside"
    outside.mkdir()
    (outside / "secret").write_text("not for the sandbox\n")
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "not for the sandbox"]):
        project.git("-C", outside, *command)
    commit, before = project.git("-C", outside, "rev-parse", "HEAD"), project.contents(outside)
    box.run("echo x >new; " + damage.format(outside=outside, commit=commit), COPY)

    shown = egress("diff").stdout
    egress("apply", "--branch", "b", code=None)
    egress("apply")

    assert "not for the sandbox" not in shown + project.git("log", "--all", "--patch")
    assert (project / "new").read_text() == "x\n"
    assert project.contents(outside) == before
    assert project.git("log", "--format=%s") == "Begin"


def test_a_link_is_not_followed_while_the_sandbox_swaps_it_with_a_folder(egress, box, project):
    outside = egress.home / "outside"
    outside.mkdir()
    (outside / "main.c").write_text("not for the sandbox\n")
    shell = box.shell(COPY)
    shell(f"ln -s {outside} link; echo changed >src/main.c")
    swap = 'rename "src", "t"; rename "link", "src"; rename "src", "link"; rename "t", "src"'
    shell.begin(f"perl -e 'until (-e \"/tmp/stop\" || time > $^T + 15) {{ {swap} }}'")

    for _ in range(25):
        assert "not for the sandbox" not in egress("diff").stdout


def test_apply_writes_through_no_link_and_into_no_git_folder(egress, box, project):
    outside = egress.home / "outside"
    outside.mkdir()
    shell = box.shell(COPY)
    shell(f"ln -s {outside} out; ln -s .git/hooks hooks")
    egress("apply")
    shell("rm out hooks; mkdir -p out hooks .GIT src/.git; echo x >out/a; echo x >hooks/pre-commit")
    shell("echo x >.GIT/config; echo x >src/.git/config")
    egress("apply")

    assert list(outside.iterdir()) == []
    assert (project / "out/a").read_text() == "x\n"
    for path in (".git/hooks/pre-commit", ".GIT", "src/.git"):
        assert not (project / path).exists()


def test_diff_escapes_controls_and_marks_what_the_host_will_run(egress, box):
    box.run(
        r"""printf '\033]0;title\007 \342\200\256 \r é\n' >"$(printf 'a\033[2J')"
        mkdir -p .github/workflows .vscode; echo $ACME_KEY >client.py
        for f in .github/workflows/ci.yml .vscode/tasks.json .envrc hermes-egress.yaml; do
            echo x >$f
        done""",
        COPY,
    )

    patch, stat = egress("diff").stdout, egress("diff", "--stat").stdout

    assert not set(patch + stat) & set("\033\007\u202e")
    assert "é" in patch
    assert "client.py: holds a token" in patch
    marked = [line.split()[1] for line in stat.splitlines() if "run on the host" in line]
    assert marked == [
        ".envrc",
        ".github/workflows/ci.yml",
        ".vscode/tasks.json",
        "hermes-egress.yaml",
    ]


def test_an_apply_that_is_killed_loses_nothing_and_can_be_run_again(egress, box, project):
    names = [f"many/{number:04}" for number in range(3000)]
    project.commit(dict.fromkeys(names, "old\n"), "Many")
    box.run("for f in many/*; do echo new >$f; done", COPY)

    applying = egress.spawn("apply")
    while (project / names[0]).read_text() == "old\n":
        assert applying.process.poll() is None, applying.transcript
    applying.process.send_signal(signal.SIGKILL)
    wait_for("its end", lambda: applying.process.poll() is not None)

    assert {(project / name).read_text() for name in names} <= {"old\n", "new\n"}
    egress("apply", code=None if applying.process.returncode == 0 else 0)
    assert {(project / name).read_text() for name in names} == {"new\n"}
    assert project.git("status", "--short", "--ignored", "--", ":!many") == ""


def test_an_apply_that_meets_a_full_disk_changes_nothing(egress, box, project):
    box.run("echo x >>README; head -c 3000000 /dev/urandom >large", COPY)
    small = f"""cp -a . ../saved; mount -t tmpfs -o size=2m small {project.path}; cd {project.path}
        cp -a ../saved/. .; "$@"; echo "exit $?"; diff -r . ../saved && echo unchanged"""
    usual = list(egress.program)
    egress.program[:0] = [need("unshare"), "--map-root-user", "--mount", "sh", "-c", small, "sh"]

    done = egress("apply")
    egress.program = usual

    assert done.stdout == "exit 1\nunchanged\n"
    assert "nothing is applied" in done.stderr
    assert os.strerror(28) in done.stderr
    egress("apply")
    assert (project / "large").stat().st_size == 3000000


def test_a_file_that_is_saved_while_apply_prepares_is_not_overwritten(egress, box, project):
    box.run("sed -i s/20/inside/ README; mkdir many; cd many; seq 5000 | xargs touch", COPY)

    applying = egress.spawn("apply")
    while not (project / ".hermes-egress-apply").exists():
        assert applying.process.poll() is None, applying.transcript
    project.write({"README": "mine\n" + LINES})
    assert applying.wait() == 1
    assert "README changed just now" in applying.transcript
    egress("apply")

    assert (project / "README").read_text() == "mine\n" + LINES.replace("20", "inside")


def test_a_change_that_undoes_uncommitted_work_is_marked(egress, box, project):
    project.write({"README": "mine\n", "draft": "mine\n", "plan": "mine\n"})
    box.run("git checkout -q .; rm draft src/main.c; echo more >>plan", COPY)

    stat = egress("diff", "--stat").stdout

    marked = [line.split()[1] for line in stat.splitlines() if "uncommitted work" in line]
    assert marked == ["README", "draft"]
