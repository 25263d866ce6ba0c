"""Tunes DDP and FSDP2 jobs under torchrun. Their ranks take turns on the GPU, so any verdict will do."""

import math
import re
from collections import defaultdict

from tuning import Tuned, TuneTest, own_step_ms, torchrun

COMPARED_STEPS = 200
STEP_TOLERANCE = 0.05
ROUNDING = 1e-4  # of a loss; float32 sums in another order differ by far less
# A large gain takes few steps to rule out.
FLAGS = ["--min-gain", "20%", "--timeout", "45s"]
TUNE_SECONDS, LAUNCH_SECONDS = 150, 60

# With these, rank 0 logs what NCCL really chose for each call.
LOG_DECISIONS = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "TUNING"}
DECISION = re.compile(r"(\w+: \d+) Bytes -> Algo (\w+ proto \w+) channel\S+=\{(\d+)\.\.(\d+)\}")
LOSS = re.compile(r"step \d+ loss (\S+)\n")


def losses(output: str) -> list[float]:
    return [float(loss) for loss in LOSS.findall(output)]


def switched_calls(output: str) -> dict[str, set[str]]:
    """Returns the calls that NCCL ran in several ways within one launch, with those ways."""
    ways: dict[str, set[str]] = defaultdict(set)
    for call, cell, first, last in DECISION.findall(output):
        ways[call].add(f"{cell} on {int(last) - int(first) + 1}")
    return {call: seen for call, seen in ways.items() if len(seen) > 1}


class PyTorchJobs(TuneTest):
    def check(self, parallelism: str, *options: str) -> Tuned:
        """Checks that tuning finds the job's step, switches candidates and leaves the losses alone."""
        job = torchrun(parallelism, *options, f"--steps={COMPARED_STEPS}")
        untuned = self.launch(job, LAUNCH_SECONDS, **LOG_DECISIONS)
        expected = losses(untuned)
        self.assertEqual(len(expected), COMPARED_STEPS)
        print(f"\nuntuned, the loss goes from {expected[0]} to {expected[-1]}", flush=True)
        self.assertLess(expected[-1], 0.9 * expected[0], "the loss must depend on the gradients")

        tuned = self.tune(FLAGS, torchrun(parallelism, *options), TUNE_SECONDS, **LOG_DECISIONS)
        outputs = tuned.outputs
        print(f"by the job's stopwatch, an observed step took {own_step_ms(outputs[0]):.2f} ms", flush=True)
        self.assertAlmostEqual(tuned.result["step_ms"] / own_step_ms(outputs[0]), 1, delta=STEP_TOLERANCE)
        for number, output in enumerate(outputs, 1):
            pairs = list(zip(losses(output), expected, strict=False))
            worst = max((abs(got / want - 1) for got, want in pairs), default=0.0)
            print(f"launch {number}: {len(losses(output))} steps; {len(pairs)} losses differ by at most {worst:.1e}")
            print(f"launch {number} switched {switched_calls(output)}", flush=True)
            for step, (got, want) in enumerate(pairs, 1):
                close = math.isclose(got, want, rel_tol=ROUNDING)
                self.assertTrue(close, f"launch {number}, step {step}: the loss is {got}, and untuned {want}")

        self.assertEqual(switched_calls(untuned), {}, "NCCL's own choice varies")
        self.assertEqual(switched_calls(outputs[0]), {}, "the observation changed a decision")
        compared = [output.partition(f"step {COMPARED_STEPS} loss")[0] for output in outputs]
        searches = [output for output in compared if switched_calls(output)]
        self.assertTrue(searches, "no candidate was switched within the compared steps")
        self.assertGreater(max(len(losses(output)) for output in searches), COMPARED_STEPS // 2)
        return tuned

    def test_ddp_with_estimates_on_one_rank(self) -> None:
        for output in self.check("ddp", "--estimate-every=7").outputs:
            self.assertTrue("estimated" in output, "rank 0 made no estimate")

    def test_ddp_with_all_to_all(self) -> None:
        self.check("ddp", "--all-to-all")

    def test_inner_group_on_one_rank(self) -> None:
        """The job itself fails if a sum of that group is wrong."""
        self.check("ddp", "--inner-group")

    def test_fsdp2(self) -> None:
        self.check("fsdp2")
