"""Tests the built library under PyTorch's NCCL: run.py BUILD_DIR [NAME].

Two ranks share one GPU, each posing as a node of its own, and talk over loopback.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path

BUILD = Path(sys.argv[1]).resolve()
HANG_SECONDS = 90
DECISION = re.compile(r"(\w+): (\d+) Bytes -> Algo (\w+) proto (\w+) channel\S+=\{(\d+)\.\.(\d+)\}")


def gotuner(*arguments: str | Path) -> str:
    return subprocess.check_output([BUILD / "gotuner", *arguments], text=True).strip()


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


class RealNCCL(unittest.TestCase):
    def setUp(self) -> None:
        self.dir = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.ranks: list[subprocess.Popen[bytes]] = []
        self.addCleanup(self.kill)

    def write_rules(self, name: str, rules: str) -> Path:
        (self.dir / name).write_text(rules)
        return self.dir / name

    def start(self, job: str, files: list[Path], **settings: str) -> None:
        """Starts a rank per rule file."""
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("NCCL_")}
        shared = inherited | settings | {
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(free_port()),
            "WORLD_SIZE": str(len(files)),
            "NCCL_SOCKET_IFNAME": "lo",
            "NCCL_IB_DISABLE": "1",
            "NCCL_RAS_ENABLE": "0",
            "NCCL_TUNER_PLUGIN": "libgotuner.so",
            "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(BUILD), os.environ.get("LD_LIBRARY_PATH")])),
        }  # fmt: skip
        for rank, file in enumerate(files):
            env = shared | {"RANK": str(rank), "NCCL_HOSTID": f"node{rank}", "NCCL_TUNER_CONFIG_FILE": str(file)}
            with (self.dir / f"{rank}.log").open("w") as log:
                command = [sys.executable, str(Path(__file__).with_name("rank.py")), job]
                self.ranks.append(subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=log, stderr=log))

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

    def test_nccl_runs_what_the_rules_choose(self) -> None:
        # NCCL left alone uses LL for the small size and Simple for the large one; these rules reverse that.
        rules = self.write_rules(
            "rules.conf",
            """broadcast,1M,max,ring,ll,1,2,2
            reduce,1M,max,ring,ll,2,*,*
            allgather,4M/rank,4M/rank,ring,ll,1,*,*
            reducescatter,8M,8M,ring,ll,2,*,*
            allreduce,1M,max,nvls,simple,*,*,*
            allreduce,1M,max,tree,ll,1,*,*""",
        )
        self.start("collectives", [rules, rules], NCCL_DEBUG="INFO", NCCL_DEBUG_SUBSYS="TUNING")
        self.assertEqual(self.finish(), [0, 0], self.tails())

        ran = {(c, int(n), a, p, int(hi) - int(lo) + 1) for c, n, a, p, lo, hi in DECISION.findall(self.log(0))}
        print(*sorted(ran), sep="\n")
        large = {
            "Broadcast": ("RING", "LL", 1),
            "Reduce": ("RING", "LL", 2),
            "AllGather": ("RING", "LL", 1),
            "ReduceScatter": ("RING", "LL", 2),
            "AllReduce": ("TREE", "LL", 1),
        }
        wanted = {(name, 1 << 22, *choice) for name, choice in large.items()}
        wanted |= {(name, 1 << 10, "RING", "SIMPLE", 1) for name in large}
        self.assertEqual(ran, wanted)
        self.assertEqual(self.log(1).count("TUNER/gotuner: version"), 3)
        self.assertEqual(self.log(1).count("rules.conf:5: NCCL does not offer nvls/simple"), 1)

    def test_pinned_fingerprint_stops_ranks_that_would_sum_wrongly(self) -> None:
        current = self.write_rules("current.conf", "allreduce,0,max,ring,simple,1,*,*")
        stale = self.write_rules("stale.conf", "allreduce,0,max,ring,simple,2,*,*")
        self.start("one_allreduce", [current, stale], NCCL_GOTUNER_FINGERPRINT=gotuner("fingerprint", current))
        self.assertEqual(self.finish()[1], 1, self.tails())
        self.assertNotIn("summed", self.log(0) + self.log(1))
        raised = self.log(1).partition("DistBackendError")[2]
        print(raised)
        for named in ("fingerprint mismatch", str(stale), gotuner("fingerprint", stale)):
            self.assertIn(named, raised)

    def test_stats_of_a_killed_ddp_job(self) -> None:
        rules = self.write_rules("rules.conf", "allreduce,1M,max,tree,simple,*,*,*\nreduce,0,max,ring,ll,*,*,*")
        self.start("train_until_killed", [rules, rules], NCCL_GOTUNER_STATS_DIR=str(self.dir / "stats"))
        self.wait_until(lambda: "trained" in self.log(0) and "trained" in self.log(1))
        self.kill()
        self.assertEqual(self.finish(), [-9, -9], self.tails())

        print(gotuner("stats", self.dir / "stats"))
        stats = json.loads(gotuner("stats", "--json", self.dir / "stats"))
        reduced = [int(size) for size in re.findall(r"bucket (\d+)", self.log(0) + self.log(1))]
        counted = [b for b in stats["sizes"] if b["collective"] == "allreduce" and b["smallest"] >= 1 << 20]
        self.assertEqual(sum(b["calls"] for b in counted), len(reduced))
        self.assertEqual(sum(b["bytes"] for b in counted), sum(reduced))
        self.assertLessEqual({b[end] for b in counted for end in ("smallest", "largest")}, set(reduced))
        self.assertEqual([rule["hits"] for rule in stats["policies"][0]["rules"]], [len(reduced), 0])


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], "--verbose", "--failfast", *(f"-k{name}" for name in sys.argv[2:])])
