"""Tests the library inside PyTorch, with the NCCL that PyTorch links."""

import json
import re
import unittest

from job import LIBNCCL, JobTest, gotuner


@unittest.skipIf(LIBNCCL, "PyTorch uses its own NCCL")
class PyTorch(JobTest):
    rank_script = "pytorch_rank.py"

    def test_several_groups_and_forked_loaders(self) -> None:
        rules = self.write_rules("rules.conf", "allreduce,1M,max,nvls,simple,*,*,*\nallreduce,1M,max,tree,ll,1,*,*")
        self.start("collectives", [rules, rules], NCCL_DEBUG="INFO", NCCL_DEBUG_SUBSYS="TUNING")
        self.assertEqual(self.finish(), [0, 0], self.tails())
        self.assertEqual(self.log(0).count("AllReduce: 4194304 Bytes -> Algo TREE proto LL "), 3)
        self.assertEqual(self.log(1).count("TUNER/gotuner: version"), 3)
        self.assertEqual(self.log(1).count("rules.conf:1: NCCL does not offer nvls/simple"), 1)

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
