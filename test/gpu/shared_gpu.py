"""Several ranks of one communicator on one GPU, in one thread. Their NCCL is the file in GOTUNER_LIBNCCL."""

import ctypes
import os

import torch
from libnccl import FLOAT32, SUM, Library

# The ranks' kernels wait for each other, so they all need room on the GPU, and should have a hardware queue each.
SETTINGS = {"NCCL_MULTI_RANK_GPU_ENABLE": "1", "NCCL_MAX_CTAS": "16", "CUDA_DEVICE_MAX_CONNECTIONS": "32"}
LARGEST_BYTES = 512 << 20
FLOAT_BYTES = 4


class Ranks:
    """Each rank has its buffers and a stream of its own. Make them before anything else starts CUDA."""

    def __init__(self, count: int) -> None:
        for key, value in SETTINGS.items():
            os.environ.setdefault(key, value)
        torch.cuda.set_device(0)
        self.library = Library(os.path.abspath(os.environ["GOTUNER_LIBNCCL"]))
        self.buffers = [torch.zeros(2, LARGEST_BYTES // FLOAT_BYTES, device="cuda") for _ in range(count)]
        self.streams = [torch.cuda.Stream() for _ in range(count)]
        torch.cuda.synchronize()
        handles = (ctypes.c_void_p * count)()
        devices = (ctypes.c_int * count)()  # all 0
        self.library.call("ncclCommInitAll", handles, count, devices)
        self.handles = [ctypes.c_void_p(handle) for handle in handles]

    def start(self, name: str, size: int) -> None:
        """Starts a collective that follows what has been computed so far. The size is that of a rank's result."""
        computed = torch.cuda.current_stream().record_event()
        for stream in self.streams:
            stream.wait_event(computed)
        floats = size // FLOAT_BYTES
        count = ctypes.c_size_t(floats // len(self.handles) if name in ("ncclAllGather", "ncclAlltoAll") else floats)
        options = {"ncclAllReduce": [SUM], "ncclBroadcast": [0]}.get(name, [])
        with self.library.group():
            for handle, buffers, stream in zip(self.handles, self.buffers, self.streams, strict=True):
                source = ctypes.c_void_p(buffers.data_ptr())
                target = source if name == "ncclAllReduce" else ctypes.c_void_p(buffers[1].data_ptr())
                queue = ctypes.c_void_p(stream.cuda_stream)
                self.library.call(name, source, target, count, FLOAT32, *options, handle, queue)

    def wait(self) -> None:
        """Makes further computation wait for the collectives."""
        for stream in self.streams:
            torch.cuda.current_stream().wait_stream(stream)

    def milliseconds_alone(self, name: str, size: int) -> float:
        """Times a collective in a run of them that was queued beforehand, so that the host plays no part."""
        repeats, queueing_cycles = 50, 100_000_000
        first, last = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        self.start(name, size)  # connects it
        self.wait()
        torch.cuda._sleep(queueing_cycles)
        first.record()
        for _ in range(repeats):
            self.start(name, size)
        self.wait()
        last.record()
        last.synchronize()
        return float(first.elapsed_time(last)) / repeats
