"""A token that a `git` rule confines, with real git, git-lfs and gh."""

import json
import os
import subprocess

import pytest

from harness.agents import install
from harness.backends import need
from harness.github import GITHUB_KEY, ORIGIN, PULL_REQUEST, GitHub
from harness.keys import bearer, make_key
from harness.tools import find_tool
from harness.waiting import wait_for

RULE = {"repos": ["acme/widget"], "push": ["agent/*"]}
REFUSED = (403, "git_not_allowed")
OLD, NEW, ZERO = "1" * 40, "2" * 40, "0" * 40
RECEIVE = "/acme/widget.git/git-receive-pack"


@pytest.fixture
def github(tmp_path, upstream):
    return GitHub(tmp_path, upstream)


def serve(egress, rule=RULE, **sections):
    credentials = {"GH_TOKEN": {"git": rule}}
    return egress.serve({"GH_TOKEN": GITHUB_KEY}, credentials=credentials, **sections)


@pytest.fixture
def proxy(egress):
    return serve(egress)


@pytest.fixture
def api(proxy):
    def call(method: str, path: str, body=None, host="api.github.com", **fields):
        fields |= bearer(proxy.tokens["GH_TOKEN"])
        text = json.dumps(body).encode() if isinstance(body, dict) else body
        return proxy.request(method, f"https://{host}{path}", fields, text)

    return call


@pytest.fixture
def git(egress, project, github):
    """Runs a script of git commands in the project, through the shared listener."""
    helper = "!f() { echo username=x-access-token; echo password=$GH_TOKEN; }; f"
    project.git("config", "--global", "credential.helper", helper)
    install(egress, "git-lfs", f'#!/bin/sh\nexec {find_tool("git-lfs")} "$@"\n')

    def run(script: str, succeeds: bool = True) -> str:
        done = subprocess.run(
            ["sh", "-ec", f"exec 2>&1; {script}"],
            cwd=project.path,
            env=egress.client_environment() | {"PATH": egress.environment["PATH"]},
            stdout=subprocess.PIPE,
            text=True,
            timeout=60,
        )
        assert (done.returncode == 0) == succeeds, done.stdout
        return done.stdout

    return run


@pytest.fixture
def clone(proxy, git):
    git(f"git clone {ORIGIN} . && git commit --allow-empty -m Mend")
    return git


def pushes(upstream) -> list:
    return [request for request in upstream.requests if request.path == RECEIVE]


@pytest.mark.parametrize(
    "arguments",
    [
        "origin HEAD:agent/a HEAD:agent/b/c",
        "--atomic origin HEAD:agent/a HEAD:agent/b/c",
        "-o ci.skip -o merge_request.create origin HEAD:agent/a HEAD:agent/b/c",
    ],
)
def test_granted_branches_are_pushed(clone, github, arguments):
    clone(f"git push {arguments}")

    assert github.refs() == {"main", "agent/a", "agent/b/c"}


@pytest.mark.parametrize(
    ("arguments", "ref", "reason"),
    [
        ("origin HEAD:main", "main", "this branch is not granted"),
        ("origin HEAD:agents", "agents", "this branch is not granted"),
        ("origin HEAD:refs/tags/agent/v1", "agent/v1", "only branches can be pushed"),
        ("origin :agent/old", "agent/old", "deleting is not granted"),
        ("origin HEAD:agent/a HEAD:main", "agent/a", "the whole push was refused"),
        ("--atomic origin HEAD:agent/a HEAD:main", "main", "this branch is not granted"),
        (
            "-o merge_request.auto_merge origin HEAD:agent/a",
            "agent/a",
            "the whole push was refused",
        ),
    ],
)
def test_git_prints_why_a_ref_is_rejected(egress, clone, upstream, arguments, ref, reason):
    clone("git push origin HEAD:agent/old")

    output = clone(f"git push {arguments}", succeeds=False)

    assert f"{ref} (hermes-egress: {reason})" in output
    assert "remote: hermes-egress (git_not_allowed)" in output
    assert len(pushes(upstream)) == 1
    wait_for("its record", lambda: "git_not_allowed" in egress("logs", "--denied").stdout)


@pytest.mark.parametrize("version", ["HTTP/1.1", "HTTP/2"])
def test_a_push_larger_than_any_buffer_is_judged_and_streams(egress, git, github, project, version):
    serve(egress, limits={"buffered_body_bytes": "64KiB"})
    git(f"git config --global http.version {version}; git clone {ORIGIN} .")
    project.commit({"large": os.urandom(3 << 20)})

    assert "not granted" in git("git push origin HEAD:main", succeeds=False)
    git("git push origin HEAD:agent/large")

    assert github.refs() == {"main", "agent/large"}


def test_a_shallow_clone_pushes(clone, github, upstream):
    clone("git push origin HEAD:agent/a")
    clone(f"git clone --depth 1 -b agent/a {ORIGIN} ../shallow")

    clone("cd ../shallow; git commit --allow-empty -m More; git push origin HEAD:agent/b")

    assert b"shallow " in pushes(upstream)[-1].body[:20]
    assert "agent/b" in github.refs()


def test_large_files_go_up_and_come_down(clone, github, project):
    project.write({"model.bin": b"weights"})
    clone("git lfs install; git lfs track '*.bin'; git add .; git commit -m Model")

    clone(f"git push origin HEAD:agent/model; git clone -b agent/model {ORIGIN} ../again")

    assert list(github.large_files.values()) == [b"weights"]
    assert (project / "../again/model.bin").read_bytes() == b"weights"


def test_without_push_the_token_only_reads(egress, git, github):
    proxy = serve(egress, {"repos": ["ACME/*"]})
    git(f"git clone {ORIGIN} .")

    assert "no push is granted" in git("git push origin HEAD:agent/a", succeeds=False)
    token, batch = bearer(proxy.tokens["GH_TOKEN"]), f"{ORIGIN}/info/lfs/objects/batch"
    assert proxy.request("POST", batch, token, b'{"operation": "upload"}').refusal == REFUSED


def test_another_repository_is_refused_and_git_says_why(clone, upstream, github):
    upstream.routes["/acme/secret"] = github

    output = clone("git clone https://github.com/acme/secret.git ../secret", succeeds=False)

    assert "not for a granted repository" in output


def line(text: str) -> bytes:
    return f"{len(text) + 4:04x}{text}".encode()


def test_the_pack_reaches_the_upstream_before_it_ends(proxy, upstream):
    upstream.hold(RECEIVE)
    commands = line(f"{OLD} {NEW} refs/heads/agent/a\0report-status") + b"0000PACK"
    connection = proxy.tunnel("github.com")
    fields = bearer(proxy.tokens["GH_TOKEN"]) | {"Content-Length": str(1 << 30)}
    connection.send_request("POST", RECEIVE, fields)

    for byte in commands:
        connection.send(bytes([byte]))

    assert upstream.take().stream.read(len(commands)) == commands


@pytest.mark.parametrize(
    "body",
    [
        line(f"{OLD} {NEW} refs/heads/agent/../main") + b"0000",
        line(f"{OLD} {NEW} refs/heads/main\0 refs/heads/agent/a") + b"0000",
        line(f"{OLD} {NEW} refs/heads/agent/a\n{OLD} {NEW} refs/heads/main") + b"0000",
        line("push-cert\0report-status") + line(f"{OLD} {NEW} refs/heads/main") + b"0000",
        line(f"{OLD} {NEW} refs/heads/agent/a") + b"0001" + line(f"{OLD} {NEW} refs/heads/main"),
        line(f"{OLD} {NEW} refs/heads/agent/a"),
        line(f"{OLD} {ZERO} refs/heads/agent/a") + b"0000",
        line(f"{OLD} {NEW} refs/heads/agent/a") * 11000 + b"0000",
    ],
    ids=["dots", "nul", "two", "signed", "delimiter", "unended", "deletion", "long"],
)
def test_commands_that_git_would_not_write_are_refused(api, upstream, body):
    assert api("POST", RECEIVE, body, host="github.com").refusal == REFUSED
    assert upstream.requests == []


def test_a_compressed_push_is_refused(api):
    fields = {"Content-Encoding": "gzip"}

    assert api("POST", RECEIVE, b"0000", host="github.com", **fields).refusal == REFUSED


OWN = "/repos/acme/widget"


def test_the_api_reads_and_opens_pull_requests_and_comments(api):
    for path in (OWN, f"{OWN}/contents/README?ref=main", "/repos/Acme/Widget/pulls/1", "/user"):
        assert api("GET", path).status == 200
    for path in ("pulls", "issues/1/comments", "pulls/1/comments", "pulls/1/comments/2/replies"):
        assert api("POST", f"{OWN}/{path}", {"body": "x"}).status == 200
    assert api("GET", "/acme/widget/main/README", host="raw.githubusercontent.com").status == 200


def test_every_other_route_is_closed(api, upstream):
    writes = """git/refs git/refs/heads/main contents/README merges merge-upstream releases import
        branches/main/rename pulls/1 pulls/1/merge pulls/1/merge-async pulls/1/update-branch
        pulls/1/reviews actions/workflows/ci.yml/dispatches dispatches hooks forks not-yet-invented
        pulls/../merges pulls/%2e%2e/merges pulls/1/comments/../merge pulls?_method=PUT"""
    for path in writes.split():
        for method in ("POST", "PUT", "PATCH", "DELETE"):
            assert api(method, f"{OWN}/{path}", {}).refusal[0] == 403, path
    reads = """/repos/acme/secret /repos/acme/widget2 /repositories/1/contents /user/repos /gists
        /search/code?q=a /repos/acme/widget/../secret /repos/acme/widget%2f..%2fsecret"""
    for path in reads.split():
        assert api("GET", path).refusal[0] == 403, path
    assert api("GET", f"{OWN}/merges", **{"X-HTTP-Method-Override": "POST"}).refusal == REFUSED
    assert api("GET", "/acme/secret/main/a", host="raw.githubusercontent.com").refusal == REFUSED
    assert upstream.requests == []


def test_graphql_admits_only_what_it_knows(api, upstream):
    own = 'repository(owner: "acme", name: "widget")'
    mutations = """createRef updateRef updateRefs deleteRef createCommitOnBranch mergeBranch
        createLinkedBranch mergePullRequest enablePullRequestAutoMerge enqueuePullRequest
        revertPullRequest updatePullRequestBranch updatePullRequest notYetInvented"""
    refused = [f"mutation {{ {name}(input: {{}}) {{ id }} }}" for name in mutations.split()] + [
        "mutation { addComment: mergePullRequest(input: {}) { id } }",
        "mutation { addComment(input: {}) { id } deleteRef(input: {}) { id } }",
        "mutation { ...F } fragment F on Mutation { deleteRef(input: {}) { id } }",
        "query A { viewer { login } } mutation B { deleteRef(input: {}) { id } }",
        'mutation { addComment(a: """ \\""" ) { id } #""") { id } deleteRef(input: {}) { id }\n}',
        '{ repository(owner: "acme", name: "secret") { id } }',
        f'{{ {own} {{ owner {{ repository(name: "secret") {{ id }} }} }} }}',
        "{ viewer { repositories(first: 9) { nodes { name } } } }",
        '{ node(id: "R_2") { ... on Repository { name } } }',
        'query($n: String = "secret") { repository(owner: "acme", name: $n) { id } }',
    ]
    for query in refused:
        assert api("POST", "/graphql", {"query": query}).refusal == REFUSED, query
    twice = b'{"query": "{ viewer { login } }", "query": "mutation { deleteRef { id } }"}'
    assert api("POST", "/graphql", twice).refusal == REFUSED
    assert upstream.requests == []
    assert api("POST", "/graphql", {"query": f"{{ {own} {{ id }} }}"}).status == 200


def test_check_judges_a_route(egress, proxy):
    assert "git_not_allowed" in egress("check", "PUT", f"api.github.com{OWN}/pulls/1/merge").stdout
    assert "swapped for its key" in egress("check", f"api.github.com{OWN}").stdout


@pytest.fixture
def agent(egress, project, github):
    """Its key is in the shell, and is not protected yet."""
    need("bwrap")
    project.git("clone", "--quiet", github.path, ".")
    project.git("remote", "set-url", "origin", "git@github.com:acme/widget.git")
    install(egress, "mine", '#!/bin/sh\neval "$1"\n')
    egress.configure(credentials={}, agents={"mine": {"command": "mine"}})
    egress.environment["GITHUB_TOKEN"] = GITHUB_KEY
    gh = ["-v", f"{os.path.realpath(find_tool('gh'))}:/opt/gh:ro"]
    return lambda script, *flags, **options: egress(
        "agent", "mine", *gh, *flags, "--", f"PATH=/opt:$PATH; {script}", **options
    )


def test_an_agent_with_push_opens_a_pull_request_and_cannot_merge_it(agent, github):
    done = agent(
        """set -e; git switch -c agent/mend; git commit --allow-empty -m Mend
        git push -u origin HEAD; gh pr create --title Mend --body Because
        gh pr comment 1 --body Ready; gh pr view 1 >/dev/null; gh pr list >/dev/null
        ! git push origin HEAD:main || exit 9
        ! gh pr merge 1 --merge || exit 9
        ! gh api -X PUT repos/acme/widget/contents/README -f content=eA== || exit 9""",
        "--push",
    )

    assert PULL_REQUEST in done.stdout
    assert "may push the branches agent/* of acme/widget" in done.stderr
    assert "`mergePullRequest` is not known" in done.stderr
    assert github.mutations == ["createPullRequest", "addComment"]
    assert github.refs() == {"main", "agent/mend"}
    assert agent("git push origin HEAD:agent/other", code=128)


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (["remove", "origin"], "git remote add origin"),
        (["set-url", "origin", "/srv/widget"], "git remote set-url"),
        (["set-url", "origin", "https://a:b@git.acme.test/x/y"], "protect NAME git.acme.test"),
    ],
)
def test_push_says_what_it_lacks(agent, project, change, advice):
    project.git("remote", *change)

    assert advice in agent("true", "--push", code=125).stderr


def test_push_warns_of_another_token_for_the_host(egress, agent):
    egress.environment["WORK_TOKEN"] = make_key("work")
    egress.pin(credentials={"GH_TOKEN": None, "WORK_TOKEN": {"hosts": ["github.com"]}})

    assert "WORK_TOKEN is for github.com too" in agent("true", "--push", "-e", "WORK_TOKEN").stderr
