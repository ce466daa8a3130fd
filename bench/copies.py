"""How long a copy of a project takes against `cp -a`, and how long `diff` and `apply` take."""

import argparse
import random
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from stage import Egress, Stage, end_in_order

ROUNDS, SIZES = 5, (1_000, 10_000, 100_000)
GIT = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@acme.test", "-c", "gc.auto=0"]


def make_project(folder: Path, count: int) -> None:
    """Source files of 4 KiB on average, 50 to a folder, committed and packed as after a clone."""
    chance = random.Random(1)
    lines = [f"    value_{number} = compute(value_{number - 1})\n" for number in range(5000)]
    for number in range(count):
        path = folder / f"part{number // 2500}" / f"module{number // 50}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        start = chance.randrange(4700)
        path.write_text(f"# {number}\n" + "".join(lines[start : start + chance.randrange(230)]))
    for step in (["init"], ["add", "."], ["commit", "-m", "All"], ["repack", "-ad", "--window=0"]):
        subprocess.run([*GIT, *step], cwd=folder, check=True, capture_output=True)


def seconds(egress: Egress, command: list[str | Path], until_output: bool = False) -> float:
    subprocess.run(["sync"], check=True)
    start = time.monotonic()
    with subprocess.Popen(
        command, env=egress.environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout
        process.stdout.readline() if until_output else process.stdout.read()
        taken = time.monotonic() - start
    if process.returncode:
        raise RuntimeError(f"{command} exited with {process.returncode}")
    return taken


def one_round(egress: Egress, project: Path, number: int) -> list[float]:
    plain = seconds(egress, ["cp", "-a", project, project.with_name("plain")])
    shutil.rmtree(project.with_name("plain"))
    script = f"echo started; for file in part0/module0/*; do echo '# {number}' >>$file; done"
    run: list[str | Path] = [egress.program, "run", "--backend", "bwrap", "--name", "bench"]
    start = seconds(egress, [*run, "--copy", project, "sh", "-c", script], until_output=True)
    later = [seconds(egress, [egress.program, command, "bench"]) for command in ("diff", "apply")]
    egress("sandbox", "rm", "--purge", "bench")
    return [plain, start, start / plain, *later]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("sizes", type=int, nargs="*", default=SIZES)
    arguments = parser.parse_args()
    end_in_order()
    print(
        "| Files | `cp -a` | `run --copy` | Ratio | `diff` | `apply` |\n|---|---|---|---|---|---|"
    )
    with Stage(arguments.build) as stage:
        egress = Egress(stage)
        with egress.started():
            for count in arguments.sizes:
                project = stage.new_folder() / "project"
                make_project(project, count)
                rounds = [one_round(egress, project, number) for number in range(ROUNDS)]
                cells = [f"{statistics.median(each):.2f} s" for each in zip(*rounds, strict=True)]
                cells[2] = cells[2].removesuffix(" s")
                print(f"| {count:,} | {' | '.join(cells)} |", flush=True)
                shutil.rmtree(project)


if __name__ == "__main__":
    main()
