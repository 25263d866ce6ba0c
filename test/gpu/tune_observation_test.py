"""Holds the step that `gotuner tune` observes against that of the optimizer, in jobs with micro-batches."""

from tuning import TuneTest, own_step_ms, torchrun

STEP_TOLERANCE = 0.05
OBSERVE_SECONDS = 140


class GradientAccumulation(TuneTest):
    def check(self, framework: str) -> None:
        seen = self.run_tune(["--observe-only"], torchrun(framework, script="accumulate.py"), OBSERVE_SECONDS)
        self.assertTrue(seen.result.get("observed_only"), seen.outputs[-1][-2000:])
        true_ms = own_step_ms(seen.outputs[-1])
        print(f"by the job's stopwatch, an optimizer step took {true_ms:.2f} ms", flush=True)
        self.assertAlmostEqual(seen.result["step_ms"] / true_ms, 1, delta=STEP_TOLERANCE)
        self.assertFalse(seen.result.get("is_block"))

    def test_hugging_face_trainer(self) -> None:
        self.check("trainer")

    def test_fsdp2_with_micro_batches(self) -> None:
        self.check("fsdp2")
