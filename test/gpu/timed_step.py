"""A training step with a stopwatch of its own. PyTorch computes, and several ranks of another NCCL share its GPU.

That NCCL is the file in GOTUNER_LIBNCCL, and must be 2.30 or later. The last line of output is JSON.
"""

import argparse
import itertools
import json
import random
import signal
import statistics
import time
from collections.abc import Callable

import torch
from shared_gpu import Ranks

ALLREDUCE_BYTES = 16 << 20
TWO_COLLECTIVES = {"ncclAllReduce": 64 << 20, "ncclAllGather": 4 << 20}
ALL_TO_ALL_BYTES = 32 << 20
# The GPU works for about a tenth of a second while a capture is open for longer.
CAPTURE_CYCLES, CAPTURE_SECONDS = 200_000_000, 0.3
WARM_UP_STEPS = 40
# The job ends itself after this long, in case whatever launched it has died.
LIFE_SECONDS = 480

Step = Callable[[], None]


def exposed(ranks: Ranks) -> Step:
    """Waits for an allreduce after each of 24 matrix products, as tensor parallelism does."""
    left = torch.randn(4096, 8192, device="cuda", dtype=torch.bfloat16)
    right = torch.randn(8192, 4096, device="cuda", dtype=torch.bfloat16)
    product = torch.empty(4096, 4096, device="cuda", dtype=torch.bfloat16)

    def step() -> None:
        for _ in range(24):
            torch.mm(left, right, out=product)
            ranks.start("ncclAllReduce", ALLREDUCE_BYTES)
            ranks.wait()

    return step


def varying(ranks: Ranks) -> Step:
    """Is the exposed step with another number of rows each time, as with sequences of many lengths."""
    left = torch.randn(6144, 8192, device="cuda", dtype=torch.bfloat16)
    right = torch.randn(8192, 4096, device="cuda", dtype=torch.bfloat16)
    product = torch.empty(6144, 4096, device="cuda", dtype=torch.bfloat16)
    lengths = random.Random(0)

    def step() -> None:
        rows = lengths.randrange(2048, 6145, 32)
        for _ in range(24):
            torch.mm(left[:rows], right, out=product[:rows])
            ranks.start("ncclAllReduce", rows << 12)
            ranks.wait()

    return step


def graph(ranks: Ranks) -> Step:
    """Replays the exposed step from a CUDA graph."""
    step, captured, stream = exposed(ranks), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        step()
    torch.cuda.synchronize()
    with torch.cuda.graph(captured, stream=stream):
        step()
    replay: Step = captured.replay
    return replay


def accumulating(ranks: Ranks) -> Step:
    """Runs eight micro-batches of four such products, each with a small allreduce, and then reduces the gradients."""
    left = torch.randn(4096, 8192, device="cuda", dtype=torch.bfloat16)
    right = torch.randn(8192, 4096, device="cuda", dtype=torch.bfloat16)
    product = torch.empty(4096, 4096, device="cuda", dtype=torch.bfloat16)

    def step() -> None:
        for mebibytes in [2, 3, 2, 3] * 8:
            torch.mm(left, right, out=product)
            ranks.start("ncclAllReduce", mebibytes << 20)
            ranks.wait()
        for _ in range(24):
            ranks.start("ncclAllReduce", ALLREDUCE_BYTES)
        ranks.wait()

    return step


def overlapped(ranks: Ranks) -> Step:
    """Starts an allreduce for each weight's gradient while the backward pass goes on, as data parallelism does."""
    width = 2048
    layers = [
        torch.nn.TransformerEncoderLayer(
            width, 16, 4 * width, dropout=0.0, batch_first=True, device="cuda", dtype=torch.bfloat16
        )
        for _ in range(6)
    ]
    model = torch.nn.Sequential(*layers)
    tokens = torch.randn(8, 1024, width, device="cuda", dtype=torch.bfloat16)
    for parameter in model.parameters():
        if parameter.dim() == 2:
            parameter.register_post_accumulate_grad_hook(lambda _: ranks.start("ncclAllReduce", ALLREDUCE_BYTES))

    def step() -> None:
        model(tokens).float().square().mean().backward()
        ranks.wait()
        model.zero_grad()

    return step


def beside(ranks: Ranks) -> Step:
    """Computes beside one large allreduce that takes about as long, so a step without overlap takes twice the time."""
    left, right = (torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16) for _ in range(2))
    product = torch.empty_like(left)

    def step() -> None:
        ranks.start("ncclAllReduce", 512 << 20)
        for _ in range(16):
            torch.mm(left, right, out=product)
        ranks.wait()

    return step


def decode(ranks: Ranks) -> Step:
    """Replays a graph of 64 small products, each with an allreduce of 256 KiB, as a server does for each token.

    The graph is captured in global mode, while the profiler's thread still has the earlier launches to read.
    """
    left = torch.randn(32, 4096, device="cuda", dtype=torch.bfloat16)
    right = torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16)
    product = torch.empty_like(left)

    def layers() -> None:
        for _ in range(64):
            torch.mm(left, right, out=product)
            ranks.start("ncclAllReduce", 256 << 10)
            ranks.wait()

    captured, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        layers()
        torch.cuda._sleep(CAPTURE_CYCLES)
        ranks.start("ncclAllReduce", 256 << 10)
        ranks.wait()
        captured.capture_begin(capture_error_mode="global")
        layers()
        time.sleep(CAPTURE_SECONDS)
        captured.capture_end()
    replay: Step = captured.replay
    return replay


def collectives(ranks: Ranks) -> Step:
    """Runs an allreduce of 64 MiB and an allgather of 4 MiB, and nothing else."""

    def step() -> None:
        for name, size in TWO_COLLECTIVES.items():
            ranks.start(name, size)
        ranks.wait()

    return step


def after_all_to_all(ranks: Ranks) -> Step:
    rest = collectives(ranks)

    def step() -> None:
        ranks.start("ncclAlltoAll", ALL_TO_ALL_BYTES)
        rest()

    return step


def after_a_broadcast(ranks: Ranks) -> Step:
    ranks.start("ncclBroadcast", 1 << 20)
    return collectives(ranks)


def milliseconds(step: Step) -> float:
    start = time.perf_counter()
    step()
    torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start)


KINDS = (exposed, varying, graph, accumulating, overlapped, beside, decode, after_all_to_all, after_a_broadcast)
STEPS: dict[str, Callable[[Ranks], Step]] = {make.__name__: make for make in KINDS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=STEPS)
    parser.add_argument("--steps", type=int, help="time so many steps after the warm-up, and not until terminated")
    parser.add_argument("--ranks", type=int, default=4)
    parser.add_argument("--alone", action="store_true", help="also time each large collective by itself")
    arguments = parser.parse_args()

    signal.alarm(LIFE_SECONDS)
    ranks = Ranks(arguments.ranks)
    torch.manual_seed(0)
    step = STEPS[arguments.kind](ranks)

    for _ in range(WARM_UP_STEPS):
        milliseconds(step)
    times = []
    for number in itertools.islice(itertools.count(1), arguments.steps):
        times.append(milliseconds(step))
        if arguments.steps is None:
            print(f"step {number} took {times[-1]:.3f} ms", flush=True)
    figures = {"median_ms": statistics.median(times), "mean_ms": statistics.fmean(times)}
    if arguments.alone:
        sizes = TWO_COLLECTIVES | {"ncclAlltoAll": ALL_TO_ALL_BYTES}
        figures |= {name: ranks.milliseconds_alone(name, size) for name, size in sizes.items()}
    print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
