"""Starts small jobs on real NCCL, with the library that was built."""

import os
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path

BUILD = Path(os.environ["GOTUNER_BUILD"]).resolve()
# The libnccl to test, or "" for PyTorch's own.
LIBNCCL = os.environ.get("GOTUNER_LIBNCCL", "")
# Another tuner's library to put behind ours, or "".
BASE_TUNER = os.environ.get("GOTUNER_TEST_BASE", "")
HANG_SECONDS = 90
LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1", "NCCL_RAS_ENABLE": "0"}


def without_nccl_settings() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if not key.startswith("NCCL_")}


def gotuner(*arguments: str | Path) -> str:
    return subprocess.check_output([BUILD / "gotuner", *arguments], text=True).strip()


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


class JobTest(unittest.TestCase):
    """The ranks share one GPU, each posing as a node of its own, and talk over loopback."""

    rank_script: str
    rank_arguments: tuple[str, ...] = ()

    def setUp(self) -> None:
        self.dir = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.ranks: list[subprocess.Popen[bytes]] = []
        self.addCleanup(self.kill)

    def write_rules(self, name: str, rules: str) -> Path:
        (self.dir / name).write_text(rules)
        return self.dir / name

    def start(self, job: str, files: list[Path], **settings: str) -> None:
        """Starts a rank per rule file."""
        self.kill()
        self.ranks = []
        (self.dir / "unique-id").unlink(missing_ok=True)
        shared = without_nccl_settings() | LOOPBACK | {
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(free_port()),
            "WORLD_SIZE": str(len(files)),
            "NCCL_TUNER_PLUGIN": "libgotuner.so",
            "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(BUILD), os.environ.get("LD_LIBRARY_PATH")])),
        } | settings  # fmt: skip
        for rank, file in enumerate(files):
            env = shared | {"RANK": str(rank), "NCCL_HOSTID": f"node{rank}", "NCCL_TUNER_CONFIG_FILE": str(file)}
            with (self.dir / f"{rank}.log").open("w") as log:
                script = str(Path(__file__).resolve().with_name(self.rank_script))
                command = [sys.executable, script, job, *self.rank_arguments]
                process = subprocess.Popen(
                    command, cwd=self.dir, env=env, stdin=subprocess.PIPE, stdout=log, stderr=log
                )
                self.ranks.append(process)

    def log(self, rank: int) -> str:
        return (self.dir / f"{rank}.log").read_text(errors="replace")

    def tails(self) -> str:
        return "".join(f"\n--- rank {rank}\n{self.log(rank)[-3000:]}" for rank in range(len(self.ranks)))

    def wait_until(self, done: Callable[[], bool]) -> None:
        """Also returns when a rank fails, as a launcher would."""
        deadline = time.monotonic() + HANG_SECONDS
        while not done() and not any(rank.poll() for rank in self.ranks):
            self.assertLess(time.monotonic(), deadline, "the job hangs" + self.tails())
            time.sleep(0.2)

    def finish(self) -> list[int | None]:
        self.wait_until(lambda: all(rank.poll() is not None for rank in self.ranks))
        return [rank.poll() for rank in self.ranks]

    def kill(self) -> None:
        for rank in self.ranks:
            rank.kill()
            rank.communicate()
