"""Calls any libnccl directly, on PyTorch's tensors and beside the copy that PyTorch links."""

import ctypes
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

# Values of NCCL's enumerations.
SUCCESS, IN_PROGRESS = 0, 7
FLOAT32, SUM = 7, 0
DATA_TYPES = {torch.float32: FLOAT32, torch.bfloat16: 9, torch.float8_e4m3fn: 10}

UNDEFINED = -(2**31)  # leaves a field of the configuration to NCCL
CONFIG_MAGIC = 0xCAFEBEEF
CONFIG_RELEASE = 21801  # the release whose layout Config has; later ones still accept it


class UniqueId(ctypes.Structure):
    _fields_ = [("internal", ctypes.c_ubyte * 128)]


class Config(ctypes.Structure):
    _fields_ = [
        ("size", ctypes.c_size_t),
        ("magic", ctypes.c_uint),
        ("version", ctypes.c_uint),
        ("blocking", ctypes.c_int),
        ("cga_cluster_size", ctypes.c_int),
        ("min_ctas", ctypes.c_int),
        ("max_ctas", ctypes.c_int),
        ("net_name", ctypes.c_char_p),
        ("split_share", ctypes.c_int),
    ]


class NcclError(Exception):
    pass


class Library:
    def __init__(self, path: str) -> None:
        # Deep binding keeps its calls to itself from reaching PyTorch's copy.
        self.functions = ctypes.CDLL(path, os.RTLD_LOCAL | os.RTLD_DEEPBIND)

    def call(self, name: str, *arguments: object) -> None:
        result = getattr(self.functions, name)(*arguments)
        if result not in (SUCCESS, IN_PROGRESS):
            raise NcclError(f"{name} returned {result}")

    def version(self) -> int:
        code = ctypes.c_int()
        self.call("ncclGetVersion", ctypes.byref(code))
        return code.value

    def make_id(self) -> UniqueId:
        made = UniqueId()
        self.call("ncclGetUniqueId", ctypes.byref(made))
        return made

    def share_id(self, rank: int, file: Path) -> UniqueId:
        """Rank 0 makes the communicator's ID, and the others wait for it in a file."""
        if rank == 0:
            file.with_suffix(".new").write_bytes(bytes(self.make_id()))
            file.with_suffix(".new").rename(file)
        while not file.exists():
            time.sleep(0.05)
        return UniqueId.from_buffer_copy(file.read_bytes())

    @contextmanager
    def group(self) -> Iterator[None]:
        self.call("ncclGroupStart")
        yield
        self.call("ncclGroupEnd")


class Communicator:
    def __init__(self, library: Library, rank: int, ranks: int, unique_id: UniqueId, blocking: bool = True) -> None:
        self.library = library
        self.handle = ctypes.c_void_p()
        config = Config(ctypes.sizeof(Config), CONFIG_MAGIC, CONFIG_RELEASE, blocking)
        config.cga_cluster_size = config.min_ctas = config.max_ctas = config.split_share = UNDEFINED
        library.call("ncclCommInitRankConfig", ctypes.byref(self.handle), ranks, unique_id, rank, ctypes.byref(config))

    def wait(self) -> int:
        """Returns the result of what a non-blocking communicator was doing."""
        state = ctypes.c_int(IN_PROGRESS)
        while state.value == IN_PROGRESS:
            time.sleep(0.05)
            self.library.call("ncclCommGetAsyncError", self.handle, ctypes.byref(state))
        return state.value

    def run(self, name: str, source: torch.Tensor, target: torch.Tensor, *options: int) -> None:
        """Starts a collective. Its options are the reduction, the root, or both."""
        count = ctypes.c_size_t(min(source.numel(), target.numel()))
        buffers = ctypes.c_void_p(source.data_ptr()), ctypes.c_void_p(target.data_ptr())
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        self.library.call(name, *buffers, count, DATA_TYPES[source.dtype], *options, self.handle, stream)


def pytorchs_library() -> str:
    """Returns the path of the libnccl that PyTorch has loaded."""
    mapped = (line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines())
    return next(path for path in mapped if Path(path).name.startswith("libnccl.so"))
