"""A stand-in for GitHub with one repository: git, LFS, and as much of GraphQL as `gh` needs."""

import json
from pathlib import Path

from harness.git_server import GitServer
from harness.keys import basic, make_key
from harness.model import send_json
from harness.upstream import Upstream
from provider import Call

GITHUB_KEY = make_key("github", "ghp_")
ORIGIN = "https://github.com/acme/widget.git"
PULL_REQUEST = "https://github.com/acme/widget/pull/1"

REPOSITORY = {
    "id": "R_1",
    "name": "widget",
    "owner": {"login": "acme"},
    "viewerPermission": "WRITE",
    "defaultBranchRef": {"name": "main"},
}
PULL = {
    "id": "PR_1",
    "number": 1,
    "url": PULL_REQUEST,
    "state": "OPEN",
    "title": "Mend",
    "headRefName": "agent/mend",
    "baseRefName": "main",
    "mergeStateStatus": "CLEAN",
}


class GitHub(GitServer):
    def __init__(self, folder: Path, upstream: Upstream):
        super().__init__(folder, basic("x-access-token", GITHUB_KEY), "acme/widget.git")
        self.take_any_push()
        self.mutations: list[str] = []
        self.large_files: dict[str, bytes] = {}
        upstream.routes["/acme/widget.git/info/lfs/"] = self._lfs
        upstream.routes["/acme/widget.git/"] = self
        upstream.routes["/graphql"] = self._graphql

    def _lfs(self, call: Call) -> None:
        body, name = call.read_body(), call.request.path.rpartition("/")[2]
        if call.request.header("Authorization") != self._authorization:
            call.reply(b"", 401, [("LFS-Authenticate", 'Basic realm="git"')])
        elif name == "batch":
            batch = json.loads(body)
            for item in batch["objects"]:
                href = f"{ORIGIN}/info/lfs/objects/{item['oid']}"
                item["actions"] = {batch["operation"]: {"href": href}}
            send_json(call, {"objects": batch["objects"]})
        elif name == "verify":
            send_json(call, {"ours": [], "theirs": []})
        else:
            stored = self.large_files.setdefault(name, body)
            call.reply(b"" if body else stored)

    def _graphql(self, call: Call) -> None:
        query = json.loads(call.read_body())["query"]
        if query.lstrip().startswith("mutation"):
            self.mutations.append(query.split("{")[1].split("(")[0].strip())
        answers = {
            "createPullRequest": {"createPullRequest": {"pullRequest": PULL}},
            "addComment": {"addComment": {"commentEdge": {"node": {"url": PULL_REQUEST}}}},
            "projectItems(": {"repository": {"pullRequest": {"projectItems": {"nodes": []}}}},
            "pullRequests(": {"repository": {"pullRequests": {"nodes": []}}},
            "pullRequest(": {"repository": {"pullRequest": PULL}},
            "repo_000": {"repo_000": REPOSITORY, "viewer": {"login": "ada"}},
            "repository(": {"repository": REPOSITORY},
        }
        send_json(call, {"data": next((a for mark, a in answers.items() if mark in query), {})})
