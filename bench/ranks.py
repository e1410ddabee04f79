#!/usr/bin/env python3
"""Time one large solve on several numbers of single-threaded ranks, and project to more machines.

    DBDP=path/to/dbdp ranks.py 8
    DBDP=path/to/dbdp ranks.py 4 --solve "patches --samples 8192 --budget 0"

It needs a build with the `mpi` feature. `wall` is the whole job, and means something only with an
idle core for each rank. `path` needs none: between one exchange and the next it takes the slowest
rank's processor time, and adds those up. Open MPI itself counts the bytes and the messages.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

STEPS = 4
SOLVE = "allen-cahn --set space.modes=128 --samples 262144 --width 24 --budget 0"
# The network of the projection: bytes a second, and seconds for each message.
BANDWIDTH, LATENCY = 10e9 / 8, 30e-6


class Run(NamedTuple):
    wall: float
    path: float
    answer: bytes
    # What the busiest rank sends in the whole solve.
    sent: int
    messages: int


def run(solve: str, ranks: int, scratch: Path) -> Run:
    timer = scratch / "segments.so"
    subprocess.check_call(["mpicc", "-shared", "-fPIC", "-o", timer, Path(__file__).with_name("segments.c")])
    counting = {"enable": 1, "enable_output": 3, "filename": scratch / "rank"}
    environment = os.environ | {
        f"OMPI_MCA_pml_monitoring_{key}": str(value) for key, value in counting.items()
    }
    launcher = f"mpirun --oversubscribe --bind-to none -x LD_PRELOAD={timer} -x SEGMENTS={scratch} -n {ranks}"
    dbdp = [
        os.environ.get("DBDP", "target/release/dbdp"),
        "solve",
        *f"{solve} --steps {STEPS}".split(),
        "--threads",
        "1",
        "--json",
    ]
    began = time.perf_counter()
    job = subprocess.run([*launcher.split(), *dbdp], env=environment, capture_output=True)
    wall = time.perf_counter() - began
    if not job.stdout:
        sys.exit(job.stderr.decode())
    segments = [map(float, file.read_text().split()) for file in scratch.glob("*.segments")]
    traffic = [
        [line.split() for line in file.read_text().splitlines() if line.startswith("E")]
        for file in scratch.glob("*.prof")
    ]
    sent, messages = (
        max((sum(int(peer[k]) for peer in peers) for peers in traffic), default=0) for k in (3, 5)
    )
    return Run(wall, sum(map(max, zip(*segments, strict=True))), job.stdout, sent, messages)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ranks", type=int, nargs="*")
    parser.add_argument("--solve", default=SOLVE, help="the arguments of `dbdp solve`")
    options = parser.parse_args()
    counts = sorted({1, 2, *options.ranks})
    runs = {}
    print(f"dbdp solve {options.solve} --steps {STEPS}")
    print("ranks   wall  speed-up   path  speed-up  MB a step  messages a step")
    for ranks in counts:
        with tempfile.TemporaryDirectory() as scratch:
            runs[ranks] = this = run(options.solve, ranks, Path(scratch))
        print(
            f"{ranks:5} {this.wall:6.2f} {runs[1].wall / this.wall:9.2f} {this.path:6.2f}"
            f" {runs[1].path / this.path:9.2f} {this.sent / STEPS / 1e6:10.2f} {this.messages / STEPS:16.0f}",
            flush=True,
        )
        if this.answer != runs[1].answer:
            sys.exit(f"the answer differs on {ranks} ranks")

    # Amdahl's law, solved for the share. It counts uneven shares as serial too.
    most, alone = counts[-1], runs[1].path
    serial = (runs[most].path / alone - 1 / most) / (1 - 1 / most)
    print(f"serial share, from {most} ranks: {serial:.2%}")
    for machines in (8, 64):
        sent = runs[most].sent * (1 - 1 / machines) / (1 - 1 / most)
        messages = runs[most].messages * (machines - 1) / (most - 1)
        seconds = alone * (serial + (1 - serial) / machines) + sent / BANDWIDTH + messages * LATENCY
        print(f"projection for {machines} machines: {alone / seconds:.1f} times as fast")
