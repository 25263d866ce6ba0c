"""One rank of a test that uses NCCL through PyTorch: pytorch_rank.py JOB."""

import sys
from collections.abc import Callable

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, TensorDataset

SMALL_BYTES, LARGE_BYTES = 1 << 10, 1 << 22


def check_collectives(size: int, group: dist.ProcessGroup | None = None) -> None:
    """Runs the five tuned collectives on `size` bytes per rank, and checks every element."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    base = torch.arange(size // 4, device="cuda", dtype=torch.float32) % 1000
    total = base * ranks + sum(range(ranks))

    data = base + rank
    dist.broadcast(data, 1, group)
    assert torch.equal(data, base + 1), "broadcast"
    data = base + rank
    dist.reduce(data, 0, group=group)
    assert rank != 0 or torch.equal(data, total), "reduce"
    data = base + rank
    dist.all_reduce(data, group=group)
    assert torch.equal(data, total), "allreduce"
    gathered = base.repeat(ranks)
    dist.all_gather_into_tensor(gathered, base + rank, group)
    assert torch.equal(gathered, torch.cat([base + r for r in range(ranks)])), "allgather"
    dist.reduce_scatter_tensor(data, (base + rank).repeat(ranks), group=group)
    assert torch.equal(data, total), "reducescatter"


def collectives() -> None:
    """Uses several process groups, and forks data loaders between collectives."""
    for group in (None, dist.new_group(), dist.new_group()):
        check_collectives(SMALL_BYTES, group)
        numbers = TensorDataset(torch.arange(64))
        loader = DataLoader(numbers, batch_size=8, num_workers=2, multiprocessing_context="fork")
        assert sum(int(batch.sum()) for (batch,) in loader) == sum(range(64))
        check_collectives(LARGE_BYTES, group)


def one_allreduce() -> None:
    dist.all_reduce(torch.ones(1 << 18, device="cuda"))
    torch.cuda.synchronize()
    print("summed", flush=True)


def train_until_killed() -> None:
    """Trains with DDP, and prints the size of each gradient bucket that it reduces."""
    layers = [torch.nn.Linear(2048, 2048) for _ in range(6)]
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers).cuda())

    def reduce_bucket(_: None, bucket: dist.GradBucket) -> torch.futures.Future[torch.Tensor]:
        print(f"bucket {bucket.buffer().nbytes}", flush=True)
        return dist.all_reduce(bucket.buffer(), async_op=True).get_future().then(lambda done: done.value()[0])

    model.register_comm_hook(None, reduce_bucket)
    for _ in range(10):
        model(torch.randn(8, 2048, device="cuda")).sum().backward()
    torch.cuda.synchronize()
    print("trained", flush=True)
    sys.stdin.read()


JOBS: dict[str, Callable[[], None]] = {job.__name__: job for job in (collectives, one_allreduce, train_until_killed)}

if __name__ == "__main__":
    torch.cuda.set_device(0)
    dist.init_process_group("nccl")
    JOBS[sys.argv[1]]()
    dist.destroy_process_group()
