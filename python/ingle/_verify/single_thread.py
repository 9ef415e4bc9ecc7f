"""Keeps PyTorch's ops on the calling thread.

Once a process has started OpenMP's threads, a child that it forks hangs in its first parallel op.
`torch.set_num_threads` would also change the count for the process's other threads.
"""

import contextlib
import ctypes
from collections.abc import Iterator

import torch

from ingle._frontend.compat.tensors import find_native_library


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    count, library = torch.get_num_threads(), ctypes.CDLL(find_native_library())
    with contextlib.ExitStack() as undo:
        if hasattr(library, "omp_set_num_threads"):
            library.omp_set_num_threads(1)
            undo.callback(library.omp_set_num_threads, count)
        if hasattr(library, "MKL_Set_Num_Threads_Local"):
            undo.callback(library.MKL_Set_Num_Threads_Local, library.MKL_Set_Num_Threads_Local(1))
        yield
