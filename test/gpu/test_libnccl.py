"""Tests the library under any release of NCCL."""

import re
import signal
import unittest
from pathlib import Path

from job import BASE_TUNER, BUILD, LIBNCCL, JobTest

# Releases before 2.24 log numbers instead of names, and no channels.
DECISION = re.compile(r"Bytes -> Algo (\w+) proto (\w+)(?: channel\S+=\{(\d+)\.\.(\d+)\})?")
ALGORITHMS = {"0": "TREE", "1": "RING"}
PROTOCOLS = {"0": "LL", "1": "LL128", "2": "SIMPLE"}

INVALID_USAGE = 5
RELEASE_WITHOUT_PATHS = 22703
FIRST_RELEASE_WITH_FP8 = 22400
FP8_RANKS = 16  # NCCL keeps fp8 off Ring only above 8


class AnyRelease(JobTest):
    rank_script = "libnccl_rank.py"
    rank_arguments = (str(Path(LIBNCCL).resolve()),) if LIBNCCL else ()

    def run_job(self, job: str, rules: str, **settings: str) -> list[int | None]:
        file = self.write_rules("rules.conf", rules)
        self.start(job, [file, file], NCCL_DEBUG="INFO", NCCL_DEBUG_SUBSYS="TUNING", **settings)
        return self.finish()

    def release(self) -> int:
        return int(re.findall(r"^release (\d+)", self.log(0), re.MULTILINE)[0])

    def decisions(self) -> list[tuple[str, int]]:
        """Returns each collective's cell and channels, which are 0 if the release does not log them."""
        return [
            (f"{ALGORITHMS.get(algo, algo)}/{PROTOCOLS.get(proto, proto)}", int(last) - int(first) + 1 if last else 0)
            for algo, proto, first, last in DECISION.findall(self.log(0))
        ]

    @unittest.skipUnless(BASE_TUNER, "BASE_TUNER names no library")
    def test_base_tuner_decides_where_no_rule_does(self) -> None:
        # NVIDIA's example reads the rule file's variable too. So the file is the base tuner's, and ours are inline.
        theirs = "allreduce,0,4294967295,tree,simple,1,-1,-1\nallgather,0,4294967295,ring,ll,1,-1,-1\n"
        ours = {"NCCL_GOTUNER_RULES": "allreduce,1M,max,ring,ll,2,*,*;*,0,max,*,*,*,*,*"}
        base = str(Path(BASE_TUNER).resolve())
        seen = {}
        for name, settings in {
            "ours": ours,
            "base": {"NCCL_TUNER_PLUGIN": base},
            "both": ours | {"NCCL_GOTUNER_BASE_TUNER": base},
        }.items():
            self.assertEqual(self.run_job("collectives", theirs, **settings), [0, 0], self.tails())
            seen[name] = self.decisions()
            print(name, seen[name])

        # Our rule is for the last collective alone.
        self.assertEqual(seen["both"], seen["base"][:-1] + seen["ours"][-1:])
        self.assertNotEqual(seen["base"][-1], seen["ours"][-1])
        self.assertNotEqual(seen["base"][:-1], seen["ours"][:-1], "the base tuner changes nothing here")

    def test_nccl_runs_what_the_rules_choose(self) -> None:
        # NCCL left alone uses LL for the small size and Simple for the large one; these rules reverse that.
        rules = """broadcast,1M,max,ring,ll,1,2,2
            reduce,1M,max,ring,ll,2,*,*
            allgather,4M/rank,4M/rank,ring,ll,1,*,*
            reducescatter,8M,8M,ring,ll,2,*,*
            allreduce,1M,max,nvls,simple,*,*,*
            allreduce,1M,max,tree,ll,1,*,*"""
        self.assertEqual(self.run_job("collectives", rules), [0, 0], self.tails())
        print("NCCL", self.release())

        cells = [cell for cell, _ in self.decisions()]
        self.assertEqual(cells, ["RING/SIMPLE"] * 5 + ["RING/LL"] * 4 + ["TREE/LL"])
        if self.release() >= 22400:
            channels = [count for _, count in self.decisions()]
            self.assertEqual(channels, [1] * 5 + [1, 2, 1, 2, 1])
        self.assertEqual(self.log(1).count("rules.conf:5: NCCL does not offer nvls/simple"), 1)

    def test_a_path_loads_except_in_one_release(self) -> None:
        path = str(BUILD / "libgotuner.so")
        self.assertEqual(self.run_job("collectives", "*,0,max,*,*,*,*,*", NCCL_TUNER_PLUGIN=path), [0, 0], self.tails())
        self.assertEqual("TUNER/gotuner: version" in self.log(0), self.release() != RELEASE_WITHOUT_PATHS)

    def test_abort_after_a_refused_init(self) -> None:
        codes = self.run_job("abort_after_init", "*,0,max,*,*,*,*,*", NCCL_GOTUNER_FINGERPRINT="0" * 16)
        self.assertEqual(codes, [0, 0], self.tails())
        self.assertIn("fingerprint mismatch", self.log(0))
        self.assertIn(f"init returned {INVALID_USAGE}", self.log(0))

    def test_grouped_broadcasts_with_nccls_channels(self) -> None:
        self.assertEqual(self.run_job("grouped_broadcasts", "*,0,max,ring,simple,*,*,*"), [0, 0], self.tails())

    def test_grouped_broadcasts_with_the_communicators_channels(self) -> None:
        self.assertEqual(self.run_job("grouped_broadcasts", "*,0,max,ring,simple,2,*,*"), [0, 0], self.tails())

    def test_grouped_broadcasts_with_too_many_channels(self) -> None:
        rules = "allgather,0,max,ring,simple,16,*,*\n*,0,max,*,*,*,*,*"
        self.assertEqual(self.run_job("grouped_broadcasts", rules), [0, 0], self.tails())
        if 22900 <= self.release() < 23100:
            codes = self.run_job("grouped_broadcasts", rules, NCCL_ALLGATHERV_ENABLE="1")
            self.assertIn(-signal.SIGSEGV, codes, "without the protection, this release should crash")
            self.assertIn("grouped broadcasts", self.log(0))

    def test_the_fallback_keeps_fp8_off_ring(self) -> None:
        file = self.write_rules("rules.conf", "# only the fallback")
        self.start("fp8_and_bf16", [file] * FP8_RANKS, NCCL_DEBUG="INFO", NCCL_DEBUG_SUBSYS="TUNING")
        codes = self.finish()
        if self.release() < FIRST_RELEASE_WITH_FP8:
            self.skipTest("this release has no fp8")
        self.assertEqual(codes, [0] * FP8_RANKS, self.tails())
        cells = [cell for cell, _ in self.decisions()]
        print("fp8 and bf16 ran", cells)
        self.assertEqual([cell.split("/")[0] for cell in cells[::2]], ["TREE"] * 2)
        self.assertEqual(cells[1::2], ["RING/SIMPLE"] * 2)
