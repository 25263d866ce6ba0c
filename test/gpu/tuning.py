"""Runs `gotuner tune` on real jobs. GOTUNER_KEEP names a directory in which its folders are kept."""

import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import unittest
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from job import BUILD, LIBNCCL, LOOPBACK, free_port, without_nccl_settings
from libnccl import Library

HERE = Path(__file__).resolve().parent
PLUGIN = BUILD / "libgotuner.so"
KEEP = os.environ.get("GOTUNER_KEEP", "")
FIRST_RELEASE_THAT_SHARES_A_GPU = 23000

# A real run says these as it leaves its observation, and after its verdict.
SEARCHES, LET_GO = ": searching for", "The job runs on under"
SECONDS_AFTER_VERDICT = 10


def shares_a_gpu(libnccl: str) -> bool:
    return bool(libnccl) and Library(str(Path(libnccl).resolve())).version() >= FIRST_RELEASE_THAT_SHARES_A_GPU


def timed_step(kind: str, *options: str) -> list[str]:
    return [sys.executable, str(HERE / "timed_step.py"), kind, *options]


def torchrun(*arguments: str, script: str = "train.py", ranks: int = 2) -> list[str]:
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=1", f"--nproc-per-node={ranks}"]
    address = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    return [*launcher, *address, str(HERE / script), *arguments]


def under_libnccl(test: "TuneTest") -> dict[str, str]:
    """Returns the settings that put PyTorch on LIBNCCL, if there is one."""
    if not LIBNCCL:
        return {}
    link = test.folder() / "libnccl.so.2"
    link.symlink_to(Path(LIBNCCL).resolve())
    return {"LD_PRELOAD": str(link)}


def own_steps_ms(output: str) -> list[float]:
    return [float(took) for took in re.findall(r"step \d+ took (\S+) ms", output)]


def own_step_ms(output: str) -> float:
    """Returns the median step of train.py, by its own stopwatch. Its steps can be long and short in turn."""
    return statistics.median(statistics.fmean(pair) for pair in itertools.pairwise(own_steps_ms(output)))


def limited(command: list[str], seconds: int) -> list[str]:
    """A late command gets SIGTERM first, to end what it launched."""
    return ["timeout", "--verbose", "--kill-after=15", str(seconds), *command]


def run(command: list[str], seconds: int, **settings: str) -> subprocess.CompletedProcess[str]:
    """Captures a command's output, and shows its errors."""
    return subprocess.run(
        limited(command, seconds),
        env=without_nccl_settings() | LOOPBACK | settings,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        errors="replace",
    )


@dataclass
class Tuned:
    result: dict[str, Any]  # the command's JSON
    rule_file: Path
    outputs: list[str]  # of each launch


@dataclass
class Running:
    """A command that runs beside the test, with all its output in a file."""

    process: "subprocess.Popen[bytes]"
    log: Path

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def await_text(self, *texts: str) -> None:
        """Returns once one of the texts has come, or the command has ended."""
        while self.process.poll() is None and not any(text in self.output() for text in texts):
            time.sleep(0.5)

    def end(self) -> None:
        self.process.terminate()
        self.process.wait()


class TuneTest(unittest.TestCase):
    def folder(self) -> Path:
        if not KEEP:
            return Path(self.enterContext(tempfile.TemporaryDirectory()))
        os.makedirs(KEEP, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=self._testMethodName + "-", dir=KEEP)).resolve()

    def run_tune(self, flags: list[str], job: list[str], seconds: int, **settings: str) -> Tuned:
        """Runs the command on a job, and requires a result."""
        out = self.folder() / "tuned"
        command = [str(BUILD / "gotuner"), "tune", "--json", "--out", str(out), "--plugin", str(PLUGIN)]
        start = time.monotonic()
        done = run([*command, *flags, "--", *job], seconds, **settings)
        print(f"\ntune took {time.monotonic() - start:.0f} s, and printed {done.stdout}", flush=True)

        outputs = [log.read_text(errors="replace") for log in sorted(out.glob("*launches/*/output.log"))]
        tails = "".join(f"\n--- launch {number}\n{text[-2000:]}" for number, text in enumerate(outputs, 1))
        self.assertIn(done.returncode, (0, 1), tails)
        self.assertTrue(done.stdout, "no result" + tails)
        result = json.loads(done.stdout)
        self.assertEqual(done.returncode, 1 if result.get("verdict") == "inconclusive" else 0)
        return Tuned(result, out / "nccl_tuner.conf", outputs)

    def tune(self, flags: list[str], job: list[str], seconds: int, **settings: str) -> Tuned:
        """Tunes a job, and requires a verdict that rests on more than an observation."""
        tuned = self.run_tune(flags, job, seconds, **settings)
        self.assertIn(tuned.result["verdict"], ("rules", "no-gain", "inconclusive"))
        self.assertIn("lost_seconds", tuned.result, "nothing was tried\n" + tuned.outputs[0][-2000:])
        return tuned

    def start(self, command: list[str], seconds: int, **settings: str) -> Running:
        log = self.folder() / "output.log"
        with log.open("wb") as output:
            env = without_nccl_settings() | LOOPBACK | settings
            process = subprocess.Popen(limited(command, seconds), env=env, stdout=output, stderr=output)
        running = Running(process, log)
        self.addCleanup(running.end)
        return running

    def tune_real_run(self, flags: list[str], job: list[str], seconds: int, **settings: str) -> Tuned:
        """Tunes a job under --keep-running, requires rules, and lets it run under those for a while."""
        out = self.folder() / "tuned"
        command = [str(BUILD / "gotuner"), "tune", "--keep-running", "--out", str(out), "--plugin", str(PLUGIN)]
        running = self.start([*command, *flags, "--", *job], seconds, **settings)
        running.await_text(LET_GO, "was not switched", "The controller has stopped", "runs untuned")
        time.sleep(SECONDS_AFTER_VERDICT)
        running.end()

        output = running.output()
        print("", *re.findall(r"gotuner: .*", output), sep="\n", flush=True)
        self.assertTrue(f"{LET_GO} the proven rules" in output, output[-2000:])
        result = json.loads((out / "result.json").read_text())
        self.assertEqual(result["launches"], 1)
        return Tuned(result, out / "nccl_tuner.conf", [output])

    def launch(self, job: list[str], seconds: int, **settings: str) -> str:
        """Runs a job to its end without `tune`, and returns its output."""
        done = run(job, seconds, **settings)
        self.assertEqual(done.returncode, 0, done.stdout[-3000:])
        return done.stdout
