"""Holds the profiler's times, and what it costs, against the stopwatch of real jobs."""

import json
import statistics
import unittest
from pathlib import Path
from typing import Any

from job import LIBNCCL, gotuner
from tuning import PLUGIN, TuneTest, own_step_ms, shares_a_gpu, timed_step, torchrun, under_libnccl

LAUNCH_SECONDS = 60
# Steps of two collectives must repeat this often before they are no longer taken for layers.
SHORT_STEPS = 2000
# A step is right within this share, and a collective within the second and a kernel's start-up.
STEP_TOLERANCE, DURATION_TOLERANCE, START_UP_MS = 0.03, 0.1, 0.01
MOST_COST = 0.01
# The graph's step differs by several percent from launch to launch, with or without the profiler.
PAIRS_OF_LAUNCHES, PAIRS_FOR_THE_GRAPH = 3, 9


class ProfiledTest(TuneTest):
    def profile(self, job: list[str], **settings: str) -> tuple[str, dict[str, Any]]:
        """Returns a job's output, and the profile in its stats."""
        stats = self.folder() / "stats"
        output = self.launch(job, LAUNCH_SECONDS, **settings, **profiling(stats))
        print(f"\n{gotuner('stats', stats)}", flush=True)
        return output, json.loads(gotuner("stats", "--json", stats))["profile"]

    def check_step(self, profile: dict[str, Any], true_ms: float) -> None:
        print(f"by the job's stopwatch, a step takes {true_ms:.3f} ms", flush=True)
        (job,) = profile["jobs"]
        self.assertIn("step", job, job)
        self.assertAlmostEqual(job["step"]["median_nanos"] / 1e6 / true_ms, 1, delta=STEP_TOLERANCE)


def profiling(stats: Path) -> dict[str, str]:
    return {"NCCL_PROFILER_PLUGIN": str(PLUGIN), "NCCL_GOTUNER_STATS_DIR": str(stats)}


def figures(output: str) -> dict[str, float]:
    return dict(json.loads(output[output.rindex('{"median_ms"') :].splitlines()[0]))


class PyTorchJobs(ProfiledTest):
    """DDP broadcasts at its start. Its ranks take turns on the GPU, so only the step has a truth."""

    def test_ddp_with_all_to_all(self) -> None:
        steps = 150
        output, profile = self.profile(torchrun("ddp", "--all-to-all", f"--steps={steps}"), **under_libnccl(self))
        self.check_step(profile, own_step_ms(output))
        self.assertGreater(profile["jobs"][0]["step"]["count"], steps - 10, "every launch has its start")
        (shape,) = profile["shapes"]
        (all_to_all,) = shape["transfers"]
        self.assertEqual((all_to_all["direction"], all_to_all["timed_calls"]), ("alltoall", 2 * steps))

    def test_ddp(self) -> None:
        output, profile = self.profile(torchrun("ddp", "--steps=150"), **under_libnccl(self))
        self.check_step(profile, own_step_ms(output))
        self.assertEqual(profile["shapes"][0]["dropped_times"], 0)


@unittest.skipUnless(shares_a_gpu(LIBNCCL), "several ranks in one process need a LIBNCCL of 2.30 or later")
class SharedGpuJobs(ProfiledTest):
    def check_times(self, kind: str, names: list[str]) -> None:
        alone = figures(self.launch(timed_step(kind, "--steps=1", "--alone"), LAUNCH_SECONDS))
        output, profile = self.profile(timed_step(kind, f"--steps={SHORT_STEPS}"))
        self.check_step(profile, figures(output)["median_ms"])
        (shape,) = profile["shapes"]
        rows = {row.get("collective") or row["direction"]: row for row in shape["rows"] + shape["transfers"]}
        for name in names:
            row = rows[name.removeprefix("nccl").lower()]
            print(f"by itself, {name} takes {1000 * alone[name]:.0f} us", flush=True)
            tolerance = DURATION_TOLERANCE * alone[name] + START_UP_MS
            self.assertAlmostEqual(row["nanos"] / row["timed_calls"] / 1e6, alone[name], delta=tolerance, msg=name)

    def test_collectives_after_an_all_to_all(self) -> None:
        self.check_times("after_all_to_all", ["ncclAlltoAll", "ncclAllReduce", "ncclAllGather"])

    def test_collectives_after_a_broadcast(self) -> None:
        self.check_times("after_a_broadcast", ["ncclAllReduce", "ncclAllGather"])

    def check_cost(self, job: list[str], pairs: int, **settings: str) -> dict[str, Any]:
        """Alternates launches with and without the profiler, and returns the last profile."""
        costs = []
        for _ in range(pairs):
            plain = figures(self.launch(job, LAUNCH_SECONDS, **settings))["mean_ms"]
            output, profile = self.profile(job, **settings)
            costs.append(figures(output)["mean_ms"] / plain - 1)
            print(f"a step of {plain:.3f} ms takes {costs[-1]:+.2%} with the profiler", flush=True)
        self.assertLess(statistics.median(costs), MOST_COST)
        return profile

    def test_graph_is_captured_in_global_mode_and_not_slowed(self) -> None:
        profile = self.check_cost(timed_step("decode", "--steps=1000"), PAIRS_FOR_THE_GRAPH)
        self.assertEqual(profile["shapes"][0]["captured_calls"], 4 * 64)
        self.assertIn("CUDA graphs", profile["jobs"][0]["no_step"])

    def test_overlap_survives_on_one_hardware_queue(self) -> None:
        """The two ranks wait for each other, so one event that held the queue up would even hang this job."""
        job = timed_step("beside", "--steps=500", "--ranks=2")
        profile = self.check_cost(job, PAIRS_OF_LAUNCHES, CUDA_DEVICE_MAX_CONNECTIONS="1")
        self.assertGreater(profile["shapes"][0]["nanos"], 0)
