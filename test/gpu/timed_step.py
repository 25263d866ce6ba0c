"""A training step with a stopwatch of its own. PyTorch computes, and four ranks of another NCCL share its GPU.

That NCCL is the file in GOTUNER_LIBNCCL, and must be 2.30 or later. The last line of output is JSON.
"""

import argparse
import ctypes
import itertools
import json
import os
import signal
import statistics
import time
from collections.abc import Callable

import torch
from libnccl import FLOAT32, SUM, Library

RANKS = 4
ALLREDUCE_BYTES = 16 << 20
WARM_UP_STEPS = 40
# The job ends itself after this long, in case whatever launched it has died.
LIFE_SECONDS = 240

# The ranks' kernels wait for each other, so they all need room on the GPU, and a hardware queue each.
SHARED_GPU = {"NCCL_MULTI_RANK_GPU_ENABLE": "1", "NCCL_MAX_CTAS": "16", "CUDA_DEVICE_MAX_CONNECTIONS": "32"}

Step = Callable[[], None]


class Ranks:
    """All ranks of one communicator, each with a buffer and a stream of its own."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.buffers = [torch.zeros(ALLREDUCE_BYTES // 4, device="cuda", dtype=torch.float32) for _ in range(RANKS)]
        self.streams = [torch.cuda.Stream() for _ in range(RANKS)]
        torch.cuda.synchronize()
        handles = (ctypes.c_void_p * RANKS)()
        devices = (ctypes.c_int * RANKS)()  # all 0
        library.call("ncclCommInitAll", handles, RANKS, devices)
        self.handles = [ctypes.c_void_p(handle) for handle in handles]

    def start_allreduce(self) -> None:
        """Starts an allreduce that follows what has been computed so far."""
        computed = torch.cuda.current_stream().record_event()
        for stream in self.streams:
            stream.wait_event(computed)
        with self.library.group():
            for handle, buffer, stream in zip(self.handles, self.buffers, self.streams, strict=True):
                data, count = ctypes.c_void_p(buffer.data_ptr()), ctypes.c_size_t(buffer.numel())
                queue = ctypes.c_void_p(stream.cuda_stream)
                self.library.call("ncclAllReduce", data, data, count, FLOAT32, SUM, handle, queue)

    def wait(self) -> None:
        """Makes further computation wait for the allreduces."""
        for stream in self.streams:
            torch.cuda.current_stream().wait_stream(stream)


def exposed(ranks: Ranks) -> Step:
    """Waits for an allreduce after each of 24 matrix products, as tensor parallelism does."""
    left = torch.randn(4096, 8192, device="cuda", dtype=torch.bfloat16)
    right = torch.randn(8192, 4096, device="cuda", dtype=torch.bfloat16)
    product = torch.empty(4096, 4096, device="cuda", dtype=torch.bfloat16)

    def step() -> None:
        for _ in range(24):
            torch.mm(left, right, out=product)
            ranks.start_allreduce()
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
            parameter.register_post_accumulate_grad_hook(lambda _: ranks.start_allreduce())

    def step() -> None:
        model(tokens).float().square().mean().backward()
        ranks.wait()
        model.zero_grad()

    return step


def milliseconds(step: Step) -> float:
    start = time.perf_counter()
    step()
    torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start)


STEPS: dict[str, Callable[[Ranks], Step]] = {"exposed": exposed, "overlapped": overlapped}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=STEPS)
    parser.add_argument("--steps", type=int, help="time so many steps after the warm-up, and not until terminated")
    arguments = parser.parse_args()

    signal.alarm(LIFE_SECONDS)
    os.environ.update(SHARED_GPU)  # before CUDA starts
    torch.cuda.set_device(0)
    torch.manual_seed(0)
    step = STEPS[arguments.kind](Ranks(Library(os.path.abspath(os.environ["GOTUNER_LIBNCCL"]))))

    for _ in range(WARM_UP_STEPS):
        milliseconds(step)
    times = [milliseconds(step) for _ in itertools.islice(itertools.count(), arguments.steps)]
    print(json.dumps({"median_ms": statistics.median(times), "mean_ms": statistics.fmean(times)}), flush=True)


if __name__ == "__main__":
    main()
