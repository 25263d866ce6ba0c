"""A small training job for torchrun, whose ranks share one GPU and each pose as a node of their own.

Its data and first weights are fixed, so every launch prints the same losses but for rounding.
"""

import argparse
import hashlib
import itertools
import os
import signal
import sys
import time

import torch
import torch.distributed as dist
from libnccl import SUM, Communicator, Library, UniqueId, pytorchs_library
from torch.distributed.fsdp import fully_shard

# The two layers have 4 MiB and 2 MiB of weights. A step makes two collectives under DDP, and four under FSDP2.
WIDTH, OUTPUTS, BATCH = 1024, 512, 64
LEARNING_RATE = 0.01
# The job ends itself after this long, in case whatever launched it has died.
LIFE_SECONDS = 480


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parallelism", choices=["ddp", "fsdp2"])
    parser.add_argument("--steps", type=int, help="end after so many steps, and not only when terminated")
    parser.add_argument("--estimate-every", type=int, metavar="STEPS", help="estimate a collective on rank 0 alone")
    parser.add_argument("--all-to-all", action="store_true", help="exchange the inputs among the ranks in each step")
    parser.add_argument("--all-gather", action="store_true", help="gather a weight from all ranks in each step")
    parser.add_argument("--digest", action="store_true", help="print a hash of the weights after each step")
    parser.add_argument("--inner-group", action="store_true", help="add a group that only rank 0 nests another in")
    return parser.parse_args()


def join_job() -> None:
    os.environ["NCCL_HOSTID"] = "node" + os.environ["RANK"]
    os.environ["LOCAL_RANK"] = "0"  # PyTorch takes it for the number of the device
    torch.cuda.set_device(0)
    dist.init_process_group("nccl")


def build_model(parallelism: str) -> torch.nn.Module:
    torch.manual_seed(0)
    first = torch.nn.Linear(WIDTH, WIDTH, bias=False)
    last = torch.nn.Linear(WIDTH, OUTPUTS, bias=False)
    model = torch.nn.Sequential(first, torch.nn.Tanh(), last).cuda()
    if parallelism == "ddp":
        return torch.nn.parallel.DistributedDataParallel(model)
    for module in (first, last, model):
        fully_shard(module, reshard_after_forward=False)
    return model


def estimate_an_allreduce() -> None:
    """Asks the tuner and launches nothing. The size is that of DDP's next bucket."""
    bucket = torch.zeros(WIDTH * OUTPUTS, device="cuda")
    with dist._time_estimator(device=bucket.device) as estimate:
        dist.all_reduce(bucket)
    say(f"estimated {estimate.estimated_time}")


def exchange(inputs: torch.Tensor) -> torch.Tensor:
    """Does what a layer of experts does with its tokens."""
    received = torch.empty_like(inputs)
    dist.all_to_all_single(received, inputs)
    return received


def gather(tensor: torch.Tensor) -> None:
    gathered = tensor.new_empty(dist.get_world_size(), *tensor.shape)
    dist.all_gather_into_tensor(gathered, tensor.detach())


def digest(model: torch.nn.Module) -> str:
    weights = torch.nn.utils.parameters_to_vector(model.parameters())
    return hashlib.sha256(weights.detach().cpu().numpy()).hexdigest()


class GroupedSums:
    """Two allreduces in one group, with an empty group between them on rank 0. NCCL then reports two group events."""

    def __init__(self) -> None:
        self.library = Library(pytorchs_library())
        rank, ranks = dist.get_rank(), dist.get_world_size()
        unique_id = [bytes(self.library.make_id())]
        dist.broadcast_object_list(unique_id)
        self.comm = Communicator(self.library, rank, ranks, UniqueId.from_buffer_copy(unique_id[0]))

    def run(self) -> None:
        first, second = torch.ones(1 << 16, device="cuda"), torch.ones(1 << 20, device="cuda")
        with self.library.group():
            self.comm.run("ncclAllReduce", first, first, SUM)
            if dist.get_rank() == 0:
                with self.library.group():
                    pass
            self.comm.run("ncclAllReduce", second, second, SUM)
        if not (first == dist.get_world_size()).all() or not (second == dist.get_world_size()).all():
            sys.exit("a grouped sum is wrong")


def say(line: str) -> None:
    """Writes a line in one piece, so that NCCL's log cannot split it."""
    sys.stdout.write(line + "\n")
    sys.stdout.flush()


def train(arguments: argparse.Namespace) -> None:
    rank = dist.get_rank()
    model = build_model(arguments.parallelism)
    optimizer = torch.optim.SGD(model.parameters(), lr=LEARNING_RATE)
    data = torch.Generator(device="cuda").manual_seed(1 + rank)
    grouped = GroupedSums() if arguments.inner_group else None

    for step in itertools.islice(itertools.count(1), arguments.steps):
        start = time.perf_counter()
        if rank == 0 and arguments.estimate_every and step % arguments.estimate_every == 0:
            estimate_an_allreduce()
        inputs = torch.randn(BATCH, WIDTH, device="cuda", generator=data)
        if arguments.all_to_all:
            inputs = exchange(inputs)
        if arguments.all_gather:
            gather(next(model.parameters()))
        if grouped:
            grouped.run()
        loss = (model(inputs) - inputs[:, :OUTPUTS]).square().sum() / BATCH
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        value = loss.item()  # on every rank, so that none runs ahead
        if rank == 0:
            say(f"step {step} took {1000 * (time.perf_counter() - start):.3f} ms")
            say(f"step {step} loss {value!r}")
            if arguments.digest:
                say(f"step {step} weights {digest(model)}")


if __name__ == "__main__":
    signal.alarm(LIFE_SECONDS)
    options = parse_arguments()
    join_job()
    train(options)
    dist.destroy_process_group()
