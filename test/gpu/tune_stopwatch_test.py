"""Holds the figures of `gotuner tune` against a job's own stopwatch, in the tuned launch and in separate ones."""

import json
import math
import statistics
import unittest
from dataclasses import dataclass
from pathlib import Path

from job import LIBNCCL
from tuning import HERE, LET_GO, PLUGIN, SEARCHES, Tuned, TuneTest, own_steps_ms, shares_a_gpu, timed_step

MIN_GAIN = 0.01
FLAGS = ["--min-gain", f"{MIN_GAIN:.0%}", "--timeout", "120s"]
TUNE_SECONDS, LAUNCH_SECONDS = 540, 45

# About three seconds of each kind of step. Launches differ however long they are, so many short ones are best.
TIMED_STEPS = {"exposed": 220, "varying": 220, "graph": 100, "accumulating": 160, "overlapped": 90}
# A graph's launches differ less.
PAIRS_OF_LAUNCHES = {"exposed": 12, "varying": 12, "graph": 6, "accumulating": 12, "overlapped": 12}
STUDENTS_T = {6: 2.571, 12: 2.201}  # for a 95% interval from so many values

MOST_STEPS = 2000
CONFIGS = HERE.parents[1] / "configs"
NO_RULES = CONFIGS / "nccl-default.conf"
BENCHMARKS_RULES = CONFIGS / "h200-one-gpu.conf"

Settings = dict[str, str]


@dataclass
class Gain:
    """A share of the step time, and half the width of its interval."""

    share: float
    margin: float

    def __str__(self) -> str:
        return f"{self.share:.2%} +/- {self.margin:.2%}"


@unittest.skipUnless(shares_a_gpu(LIBNCCL), "several ranks in one process need a LIBNCCL of 2.30 or later")
class Stopwatch(TuneTest):
    def step_ms(self, kind: str, rules: Path, settings: Settings) -> float:
        settings = settings | {"NCCL_TUNER_PLUGIN": str(PLUGIN), "NCCL_TUNER_CONFIG_FILE": str(rules)}
        output = self.launch(timed_step(kind, f"--steps={TIMED_STEPS[kind]}"), LAUNCH_SECONDS, **settings)
        times = json.loads(output[output.rindex('{"median_ms"') :].splitlines()[0])
        print(f"{kind}, {rules.name}: median {times['median_ms']:.3f} ms, mean {times['mean_ms']:.3f} ms", flush=True)
        return float(times["mean_ms"])

    def measure(self, kind: str, rules: Path, own: Settings | None = None, new: Settings | None = None) -> Gain:
        """Alternates launches with and without the rules. Each pair reverses the last one's order, against drift."""
        order = [NO_RULES, rules]
        settings = {NO_RULES: own or {}, rules: (own or {}) | (new or {})}
        gains = []
        for _ in range(PAIRS_OF_LAUNCHES[kind]):
            times = {file: self.step_ms(kind, file, settings[file]) for file in order}
            gains.append(1 - times[rules] / times[NO_RULES])
            order.reverse()
        error = statistics.stdev(gains) / math.sqrt(len(gains))
        gain = Gain(statistics.fmean(gains), STUDENTS_T[len(gains)] * error)
        print(f"{kind}: by the stopwatch, {rules.name} gains {gain}", flush=True)
        return gain

    def check_claimed_gain(self, kind: str, tuned: Tuned, own: Settings | None = None) -> None:
        self.assertEqual(tuned.result["verdict"], "rules")
        claimed = Gain(tuned.result["gain"], tuned.result["margin"])
        print(f"{kind}: tune claims {claimed} for\n{tuned.rule_file.read_text()}", flush=True)
        measured = self.measure(kind, tuned.rule_file, own, tuned.result["settings"])
        self.assertGreater(measured.share, measured.margin)
        self.assertAlmostEqual(claimed.share, measured.share, delta=claimed.margin + measured.margin)

    def test_exposed_step_gets_a_rule_with_its_true_gain(self) -> None:
        tuned = self.tune_real_run(FLAGS, timed_step("exposed"), TUNE_SECONDS)
        observed = own_steps_ms(tuned.outputs[0].partition(SEARCHES)[0])
        afterwards = own_steps_ms(tuned.outputs[0].partition(LET_GO)[2])
        before_ms, after_ms = statistics.fmean(observed), statistics.fmean(afterwards)
        print(f"{len(observed)} observed steps took {before_ms:.3f} ms, and {len(afterwards)} later {after_ms:.3f} ms")
        self.assertGreater(1 - after_ms / before_ms, tuned.result["gain"] / 2)
        self.check_claimed_gain("exposed", tuned)
        self.check_steps(tuned)

    def test_varying_step_gets_a_rule_with_its_true_gain(self) -> None:
        tuned = self.tune_real_run(FLAGS, timed_step("varying"), TUNE_SECONDS)
        self.check_claimed_gain("varying", tuned)
        self.check_steps(tuned)

    def check_steps(self, tuned: Tuned) -> None:
        steps = len(own_steps_ms(tuned.outputs[0].partition(LET_GO)[0]))
        print(f"the job made {steps} steps until it had its rules", flush=True)
        self.assertLessEqual(steps, MOST_STEPS)

    def test_accumulating_step_gets_a_rule_with_its_true_gain(self) -> None:
        tuned = self.tune(FLAGS, timed_step("accumulating"), TUNE_SECONDS)
        self.assertFalse(tuned.result.get("is_block"))
        self.check_claimed_gain("accumulating", tuned)

    def tune_graph(self, flags: list[str], own: Settings) -> Tuned:
        job = timed_step("graph", f"--steps={TIMED_STEPS['graph']}")
        return self.run_tune(["--metric", r'"mean_ms": ([0-9.]+)', *FLAGS, *flags], job, TUNE_SECONDS, **own)

    def test_graph_gets_a_rule_by_its_printed_step(self) -> None:
        tuned = self.tune_graph([], {})
        self.assertTrue(tuned.result["rules"])
        self.check_claimed_gain("graph", tuned)

    def test_graph_recovers_from_too_many_ctas(self) -> None:
        own = {"NCCL_MAX_CTAS": "32"}
        tuned = self.tune_graph(["--try", "NCCL_MAX_CTAS=16"], own)
        self.assertEqual(tuned.result["settings"], {"NCCL_MAX_CTAS": "16"})
        self.check_claimed_gain("graph", tuned, own)

    def test_overlapped_step_gets_no_claim_that_the_stopwatch_denies(self) -> None:
        tuned = self.tune(FLAGS, timed_step("overlapped"), TUNE_SECONDS)
        if tuned.result["verdict"] == "rules":
            self.check_claimed_gain("overlapped", tuned)
            return
        self.assertFalse(tuned.result.get("rules"))
        if tuned.result["verdict"] == "no-gain":
            # That is a claim too, and the rule that wins in the benchmark is the likeliest to refute it.
            measured = self.measure("overlapped", BENCHMARKS_RULES)
            self.assertLess(measured.share - measured.margin, MIN_GAIN)
