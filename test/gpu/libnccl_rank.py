"""One rank of a test that calls a libnccl directly: libnccl_rank.py JOB [LIBNCCL]."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from libnccl import SUM, Communicator, Library, pytorchs_library

SMALL_BYTES, LARGE_BYTES = 1 << 10, 1 << 22
RANK, RANKS = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def connect(library: Library, blocking: bool = True) -> Communicator:
    return Communicator(library, RANK, RANKS, library.share_id(RANK, Path("unique-id")), blocking)


def numbers(size: int) -> torch.Tensor:
    return torch.arange(size // 4, device="cuda", dtype=torch.float32) % 1000


def collectives(library: Library) -> None:
    """Runs the five tuned collectives at two sizes per rank, and checks every element."""
    comm = connect(library)
    for size in (SMALL_BYTES, LARGE_BYTES):
        base = numbers(size)
        own = base + RANK
        total = base * RANKS + sum(range(RANKS))
        result = torch.zeros_like(base)

        comm.run("ncclBroadcast", own, result, 1)
        assert torch.equal(result, base + 1), "broadcast"
        comm.run("ncclReduce", own, result.zero_(), SUM, 0)
        assert RANK != 0 or torch.equal(result, total), "reduce"
        gathered = torch.zeros_like(base).repeat(RANKS)
        comm.run("ncclAllGather", own, gathered)
        assert torch.equal(gathered, torch.cat([base + rank for rank in range(RANKS)])), "allgather"
        comm.run("ncclReduceScatter", own.repeat(RANKS), result.zero_(), SUM)
        assert torch.equal(result, total), "reducescatter"
        comm.run("ncclAllReduce", own, result.zero_(), SUM)
        assert torch.equal(result, total), "allreduce"
    library.call("ncclCommDestroy", comm.handle)


def grouped_broadcasts(library: Library) -> None:
    """Gathers tensors of uneven sizes as PyTorch does: with one group of broadcasts, a root for each."""
    comm = connect(library)
    expected = [numbers(LARGE_BYTES * (1 + root)) + root for root in range(RANKS)]
    results = [torch.zeros_like(tensor) for tensor in expected]
    with library.group():
        for root in range(RANKS):
            comm.run("ncclBroadcast", expected[root], results[root], root)
    assert all(map(torch.equal, results, expected)), "broadcasts"
    library.call("ncclCommDestroy", comm.handle)


def fp8_and_bf16(library: Library) -> None:
    """Sums ones in each of the two types, at two sizes."""
    comm = connect(library)
    for size in (SMALL_BYTES, LARGE_BYTES):
        for dtype in (torch.float8_e4m3fn, torch.bfloat16):
            ones = torch.ones(size // dtype.itemsize, dtype=dtype).cuda()
            comm.run("ncclAllReduce", ones, ones, SUM)
            assert bool((ones.cpu().float() == RANKS).all()), dtype
    library.call("ncclCommDestroy", comm.handle)


def abort_after_init(library: Library) -> None:
    """Aborts a communicator whose init failed, as PyTorch does."""
    comm = connect(library, blocking=False)
    print("init returned", comm.wait(), flush=True)
    library.call("ncclCommAbort", comm.handle)


JOBS: dict[str, Callable[[Library], None]] = {
    job.__name__: job for job in (collectives, grouped_broadcasts, fp8_and_bf16, abort_after_init)
}

if __name__ == "__main__":
    torch.cuda.set_device(0)
    torch.cuda.synchronize()
    loaded = Library(sys.argv[2] if len(sys.argv) > 2 else pytorchs_library())
    print("release", loaded.version(), flush=True)
    JOBS[sys.argv[1]](loaded)
