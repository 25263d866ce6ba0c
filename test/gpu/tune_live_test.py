"""Changes the rules of a running job, and holds that against the job's own stopwatch."""

import json
import statistics
import subprocess
import time
import unittest
from pathlib import Path

from job import BUILD, LIBNCCL, gotuner
from tune_stopwatch_test import BENCHMARKS_RULES, LAUNCH_SECONDS, NO_RULES
from tuning import PLUGIN, Running, TuneTest, own_steps_ms, shares_a_gpu, timed_step

# The benchmark's rule saves the exposed job about 3%.
LEAST_GAIN, DRIFT = 0.015, 0.01
MOST_COST_OF_LIVE = 0.005
PAIRS_OF_LAUNCHES, TIMED_STEPS, TIMED_SECONDS = 8, 220, 3


def run_line(*flags: str) -> list[str]:
    return [str(BUILD / "gotuner"), "run", str(NO_RULES), "--plugin", str(PLUGIN), *flags, "--"]


def next_steps_ms(running: Running) -> float:
    before = len(own_steps_ms(running.output()))
    time.sleep(TIMED_SECONDS)
    return statistics.median(own_steps_ms(running.output())[before:])


def apply(folder: Path, rules: str) -> None:
    try:
        gotuner("apply", folder, rules, "--timeout", "30s")
    except subprocess.CalledProcessError:
        print(gotuner("status", folder), flush=True)
        raise


@unittest.skipUnless(shares_a_gpu(LIBNCCL), "several ranks in one process need a LIBNCCL of 2.30 or later")
class LiveJob(TuneTest):
    def test_apply_changes_the_step_and_baseline_restores_it(self) -> None:
        folder = self.folder() / "control"
        running = self.start([*run_line("--live", str(folder)), *timed_step("exposed")], 2 * LAUNCH_SECONDS)
        running.await_text("step 50 took")
        before = next_steps_ms(running)
        apply(folder, str(BENCHMARKS_RULES))
        applied = next_steps_ms(running)
        apply(folder, "--baseline")
        restored = next_steps_ms(running)

        print(f"a step took {before:.3f} ms, then {applied:.3f} ms, and then {restored:.3f} ms", flush=True)
        self.assertGreater(1 - applied / before, LEAST_GAIN)
        self.assertAlmostEqual(restored / before, 1, delta=DRIFT)

    def step_ms(self, is_live: bool) -> float:
        flags = ["--live", str(self.folder() / "control")] if is_live else []
        output = self.launch([*run_line(*flags), *timed_step("exposed", f"--steps={TIMED_STEPS}")], LAUNCH_SECONDS)
        return float(json.loads(output.splitlines()[-1])["median_ms"])

    def test_a_live_job_is_as_fast_as_another(self) -> None:
        order, costs = [False, True], []
        for _ in range(PAIRS_OF_LAUNCHES):
            times = {is_live: self.step_ms(is_live) for is_live in order}
            costs.append(times[True] / times[False] - 1)
            order.reverse()
        print("--live cost", *(f"{cost:.2%}" for cost in costs), flush=True)
        self.assertLess(statistics.median(costs), MOST_COST_OF_LIVE)
