"""Copies of projects that are not a plain clone on a branch."""

import subprocess

import pytest

from harness.backends import Bwrap

COPY = ["--copy", "."]
WORK = "git status -s; echo two >>README; git add README; git commit -qm Work; echo x >new"
CLONE = "git clone -q file://$HOME/project ."


@pytest.fixture
def box(configured, project):
    project.commit({"README": "zero\n", "src/main.c": "int x;\n", ".gitignore": ".env\n"})
    project.commit({"README": "one\n"}, "More")
    project.git("config", "uploadpack.allowFilter", "true")
    return Bwrap(configured)


@pytest.mark.parametrize(
    ("name", "making"),
    [
        ("empty", "git init -q"),
        ("sha256", "git init -q --object-format=sha256; git commit -q --allow-empty -m Begin"),
        ("detached", f"{CLONE}; git switch -qd; git commit -q --allow-empty -m Loose"),
        ("shallow", f"{CLONE} --depth 1"),
        ("sparse", f"{CLONE} --sparse"),
        ("partial", f"{CLONE} --sparse --filter=blob:none"),
        ("borrowing", "git clone -q --shared ../project ."),
        ("a b:c,'é\"", CLONE),
    ],
)
def test_work_comes_back_from_any_repository(egress, box, project, name, making):
    project.path = egress.folder = egress.home / name
    project.path.mkdir()
    subprocess.run(making, shell=True, check=True, cwd=project.path, env=project.environment)

    done = box.run(WORK, COPY)
    egress("apply", "--branch", "work")
    egress("apply")

    assert done.stdout == ""
    assert "2 files changed, 1 commit" in done.stderr
    assert project.git("log", "-2", "--format=%s", "work") == "Changes from the sandbox\nWork"
    assert project.git("show", "--format=", "--name-status", "work") == "A\tnew"
    assert (project / "README").read_text().endswith("two\n")
    project.git("fsck")


def test_a_merge_in_progress_can_be_finished_inside(egress, box, project):
    project.git("switch", "--quiet", "--create", "topic", "HEAD~")
    project.commit({"README": "other\n"}, "Other")
    with pytest.raises(subprocess.CalledProcessError):
        project.git("merge", "main")

    box.run("echo both >README; git commit -qa --no-edit", COPY)
    egress("apply", "--branch", "work")

    assert project.git("rev-parse", "work^2") == project.git("rev-parse", "main")


def test_a_rebase_in_progress_is_said_to_stay_behind(box, project):
    project.git("switch", "--quiet", "--create", "topic", "HEAD~")
    project.commit({"README": "other\n"}, "Other")
    with pytest.raises(subprocess.CalledProcessError):
        project.git("rebase", "main")

    assert "continue it here after `apply`" in box.run("true", COPY).stderr


def test_a_branch_does_not_delete_what_a_sparse_checkout_leaves_out(egress, box, project):
    project.git("switch", "--quiet", "--create", "topic")
    project.commit({"src/main.c": "int y;\n"}, "Outside the checkout")
    project.git("switch", "--quiet", "main")
    project.git("sparse-checkout", "set", "docs")

    box.run("git reset -q topic; echo x >new", COPY)
    egress("apply", "--branch", "work")

    assert "src/main.c" in project.git("ls-tree", "-r", "--name-only", "work")


@pytest.mark.parametrize("rule", ["setting", "attribute"])
def test_a_branch_has_the_line_ends_that_git_would_commit(egress, box, project, rule):
    if rule == "setting":
        project.git("config", "core.autocrlf", "true")
    else:
        project.commit({".gitattributes": "* text=auto eol=crlf\n"}, "Attributes")
    (project / "README").unlink()
    project.git("checkout", "README")

    box.run(r"printf 'two\r\n' >>README; git commit -qam Work; printf 'x\r\n' >new", COPY)
    egress("apply", "--branch", "work")
    egress("apply")

    assert project.git("show", "--format=", "--name-status", "work") == "A\tnew"
    assert project.git("cat-file", "-s", "work:new") == "2"
    assert (project / "README").read_bytes() == b"one\r\ntwo\r\n"


@pytest.mark.parametrize("flags", [[], ["--branch", "work"]])
def test_work_for_a_project_that_has_moved_is_kept(egress, box, project, flags):
    box.run("echo x >new", ["--name", "dev", *COPY])
    egress.folder = project.path.rename(egress.home / "moved")

    assert "+x" in egress("diff", "dev").stdout
    assert "put it back, or a link to it" in egress("apply", "dev", *flags, code=1).stderr
    project.path.symlink_to("moved")
    egress("apply", "dev", *flags)
