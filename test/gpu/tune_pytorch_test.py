"""Tunes DDP and FSDP2 jobs under torchrun. Their ranks take turns on the GPU, so any verdict will do."""

import math
import re
from collections import defaultdict

from tuning import LET_GO, PLUGIN, Tuned, TuneTest, own_step_ms, torchrun

# The observation takes more than these.
OBSERVED_STEPS = 200
STEP_TOLERANCE = 0.05
ROUNDING = 1e-4  # of a loss; float32 sums in another order differ by far less
# A large gain takes few steps to rule out.
FLAGS = ["--min-gain", "20%", "--timeout", "45s"]
TUNE_SECONDS, REAL_RUN_SECONDS = 300, 330
# Other choices beat this baseline, so there is something to confirm.
SLOW_BASELINE = {"NCCL_GOTUNER_RULES": "allreduce,0,max,tree,ll,1,*,*"}

# With these, rank 0 logs what NCCL really chose for each call.
LOG_DECISIONS = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "TUNING"}
DECISION = re.compile(r"(\w+: \d+) Bytes -> Algo (\w+ proto \w+) channel\S+=\{(\d+)\.\.(\d+)\}")
LOSS = re.compile(r"step \d+ loss (\S+)\n")
WEIGHTS = re.compile(r"step \d+ weights (\w+)\n")


def losses(output: str) -> list[float]:
    return [float(loss) for loss in LOSS.findall(output)]


def switched_calls(output: str) -> dict[str, set[str]]:
    """Returns the calls that NCCL ran in several ways within one launch, with those ways."""
    ways: dict[str, set[str]] = defaultdict(set)
    for call, cell, first, last in DECISION.findall(output):
        ways[call].add(f"{cell} on {int(last) - int(first) + 1}")
    return {call: seen for call, seen in ways.items() if len(seen) > 1}


class PyTorchJobs(TuneTest):
    def compare_losses(self, output: str, expected: list[float]) -> None:
        self.assertGreaterEqual(len(expected), len(losses(output)))
        pairs = list(zip(losses(output), expected, strict=False))
        worst = max((abs(got / want - 1) for got, want in pairs), default=0.0)
        print(f"{len(pairs)} losses differ by at most {worst:.1e}", flush=True)
        for step, (got, want) in enumerate(pairs, 1):
            close = math.isclose(got, want, rel_tol=ROUNDING)
            self.assertTrue(close, f"step {step}: the loss is {got}, and untuned {want}")

    def check(self, parallelism: str, *options: str) -> Tuned:
        """Checks that tuning finds the job's step, switches candidates and leaves the losses alone."""
        tuned = self.tune(FLAGS, torchrun(parallelism, *options), TUNE_SECONDS, **LOG_DECISIONS)
        outputs = tuned.outputs
        observed_ms = own_step_ms(outputs[0].partition(f"step {OBSERVED_STEPS} loss")[0])
        print(f"by the job's stopwatch, an observed step took {observed_ms:.2f} ms", flush=True)
        self.assertAlmostEqual(tuned.result["step_ms"] / observed_ms, 1, delta=STEP_TOLERANCE)

        steps = max(len(losses(output)) for output in outputs)
        untuned = self.launch(torchrun(parallelism, *options, f"--steps={steps}"), TUNE_SECONDS, **LOG_DECISIONS)
        expected = losses(untuned)
        self.assertEqual(len(expected), steps)
        print(f"untuned, the loss goes from {expected[0]} to {expected[-1]}", flush=True)
        self.assertLess(expected[-1], 0.9 * expected[0], "the loss must depend on the gradients")
        for output in outputs:
            self.compare_losses(output, expected)

        self.assertEqual(switched_calls(untuned), {}, "NCCL's own choice varies")
        switched = [switched_calls(output) for output in outputs]
        print(f"the launches switched {switched}", flush=True)
        self.assertTrue(any(switched), "no candidate was switched")
        return tuned

    def test_a_real_run_keeps_its_losses_through_all_phases(self) -> None:
        untuned = self.start(torchrun("ddp"), REAL_RUN_SECONDS)
        flags = ["--min-gain", "5%"]
        output = self.tune_real_run(flags, torchrun("ddp"), REAL_RUN_SECONDS, **SLOW_BASELINE).outputs[0]
        untuned.await_text(f"step {len(losses(output))} loss")
        self.compare_losses(output, losses(untuned.output()))
        self.assertTrue(losses(output.partition(LET_GO)[2]), "the job made no step after the verdict")

    def test_ddp_with_estimates_on_one_rank(self) -> None:
        for output in self.check("ddp", "--estimate-every=7").outputs:
            self.assertTrue("estimated" in output, "rank 0 made no estimate")

    def test_ddp_with_all_to_all(self) -> None:
        self.check("ddp", "--all-to-all")

    def test_inner_group_on_one_rank(self) -> None:
        """The job itself fails if a sum of that group is wrong."""
        self.check("ddp", "--inner-group")

    def test_exact_changes_only_allgathers_and_no_bit_of_a_weight(self) -> None:
        def job(*options: str) -> list[str]:
            """Has three ranks, because two add in the same order under any algorithm."""
            return torchrun("ddp", "--all-gather", "--digest", *options, ranks=3)

        untuned = self.start(job(), REAL_RUN_SECONDS)
        on_a_tree = self.launch(job("--steps=3"), TUNE_SECONDS, NCCL_TUNER_PLUGIN=str(PLUGIN), **SLOW_BASELINE)
        output = self.tune(["--exact", "--min-gain", "10%"], job(), TUNE_SECONDS, **LOG_DECISIONS).outputs[0]
        weights = WEIGHTS.findall(output)
        untuned.await_text(f"step {len(weights) + 1} loss")
        expected = WEIGHTS.findall(untuned.output())

        print(f"{len(weights)} steps switched {switched_calls(output)}", flush=True)
        self.assertEqual({call.partition(":")[0] for call in switched_calls(output)}, {"AllGather"})
        self.assertEqual(weights, expected[: len(weights)])
        self.assertNotEqual(WEIGHTS.findall(on_a_tree)[2], expected[2], "another algorithm must change the weights")

    def test_fsdp2(self) -> None:
        self.check("fsdp2")
