"""Vercel Sandbox, which gives a process's output only as text."""

from __future__ import annotations

import os
import subprocess

from vercel.sandbox import sync as sdk

from vendor import LABEL, AdapterError, Process, Settings, State

USUAL_SECONDS = 45 * 60  # the most that every plan allows
MB_PER_CPU = 2048
LOGINS = [["VERCEL_OIDC_TOKEN"], ["VERCEL_TOKEN", "VERCEL_PROJECT_ID", "VERCEL_TEAM_ID"]]


def resources(wanted: Settings) -> sdk.SandboxResources | None:
    """Memory comes with the CPUs."""
    needed = max(wanted.cores, wanted.memory_mb / MB_PER_CPU)
    cpus = next((count for count in (1, 2, 4) if count >= needed), 8)
    return sdk.SandboxResources(vcpus=cpus, memory=cpus * MB_PER_CPU) if needed else None


class Sandbox:
    has_exact_output = False

    def __init__(self, settings: Settings):
        if not any(all(map(os.environ.get, login)) for login in LOGINS):
            raise AdapterError(f"set {LOGINS[0][0]}, or all of {', '.join(LOGINS[1])}")
        os.environ.setdefault("VERCEL_TELEMETRY_DISABLED", "1")
        self._settings = settings
        self._client = sdk.SyncSandboxClient.create(
            options=sdk.SandboxServiceOptions(base_url=os.environ.get("HERMES_EGRESS_VERCEL_URL"))
        )

    def _find(self) -> sdk.SyncSandbox | None:
        try:
            return self._client.get_sandbox(name=self._settings.name)
        except sdk.SandboxApiError as failure:
            if failure.status_code == 404:
                return None
            raise

    def state(self) -> State:
        sandbox = self._find()
        if not sandbox:
            return "gone"
        return "running" if sandbox.status in ("pending", "running") else "stopped"

    def fetch_image(self) -> None:
        """It has to be in Vercel's own registry."""

    def create(self) -> None:
        wanted, blocked = self._settings, sdk.NetworkPolicy.deny_all()
        seconds = wanted.seconds or USUAL_SECONDS
        self._sandbox: sdk.SyncSandbox
        if wanted.is_kept and (kept := self._find()):
            kept.update(network_policy=blocked, execution_time_limit=seconds)
            self._sandbox = self._client.resume_sandbox(name=wanted.name)
            return
        self._sandbox = self._client.create_sandbox(
            name=wanted.name,
            image=wanted.image or None,
            network_policy=blocked,
            resources=resources(wanted),
            execution_time_limit=seconds,
            persistent=wanted.is_kept,
            tags={LABEL: wanted.name},
        )

    def upload(self, path: str, program: bytes) -> None:
        self._sandbox.fs.write_bytes(path, program, mode=0o755)

    def execute(self, argv: list[str]) -> Process:
        process = self._sandbox.create_process(
            argv[0], argv[1:], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        stdin, stdout = process.stdin, process.stdout
        assert stdin
        assert stdout

        def write(data: bytes) -> None:
            stdin.write(data)
            stdin.flush()

        return Process(write, stdin.close, (line.encode() for line in stdout))

    def keep(self) -> None:
        if (sandbox := self._find()) and sandbox.status in ("pending", "running"):
            sandbox.stop()

    def destroy(self) -> None:
        if sandbox := self._find():
            sandbox.destroy(delete_orphan_snapshots=True)
