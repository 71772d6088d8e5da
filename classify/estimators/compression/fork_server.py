"""Compress a core once, then each document in a forked process: a primed compressor cannot be copied otherwise.

This file is also the script of the process that forks, because forking the caller would copy its threads' locks and its
database connections. So it must not import the project's modules or start threads.
"""

import bz2
import lzma
import marshal
import os
import subprocess
import sys
import zlib
from collections.abc import Callable, Sequence

import pyppmd

ArchiverSettings = tuple[str, int, int]  # archiver name, PPMd order, PPMd memory in megabytes


def _create_compressor(name: str, order: int, memory: int) -> tuple[Callable[[bytes], bytes], Callable[[], bytes]]:
    """Return the `compress` and `flush` functions of a new compressor."""
    if name == "ppmd":
        ppmd = pyppmd.Ppmd7Encoder(order, memory << 20)  # variant H, as in WinRAR and 7-Zip
        return ppmd.encode, ppmd.flush
    if name == "lzma":
        # The raw format, because the xz container pads to four bytes.
        xz = lzma.LZMACompressor(lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA1}])
        return xz.compress, xz.flush
    compressor = zlib.compressobj(9) if name == "deflate" else bz2.BZ2Compressor(9)
    return compressor.compress, compressor.flush


def measure_sizes_unprimed(settings: ArchiverSettings, core: bytes, documents: Sequence[bytes]) -> list[int]:
    """`K(core + document)` in bytes, for each document."""
    sizes = []
    for document in documents:
        compress, flush = _create_compressor(*settings)
        sizes.append(len(compress(core + document)) + len(flush()))
    return sizes


def measure_sizes_primed(settings: ArchiverSettings, core: bytes, documents: Sequence[bytes]) -> list[int]:
    """Equivalent to `measure_sizes_unprimed`, which is the fallback if a process cannot be started or forked."""
    if hasattr(os, "fork"):
        request = marshal.dumps((settings, core, list(documents)))
        try:
            # -P prevents this directory's modules from shadowing the standard library.
            result = subprocess.run([sys.executable, "-P", __file__], input=request, capture_output=True, check=True)
            return [int(line) for line in result.stdout.split()]
        except OSError, subprocess.CalledProcessError:
            pass
    return measure_sizes_unprimed(settings, core, documents)


def _serve_request() -> None:
    """If the caller exits, the next write to the closed pipe fails, which ends this process too."""
    settings, core, documents = marshal.loads(sys.stdin.buffer.read())
    compress, flush = _create_compressor(*settings)
    core_size = len(compress(core))
    for document in documents:
        if os.fork() == 0:
            try:
                os.write(sys.stdout.fileno(), b"%d\n" % (core_size + len(compress(document)) + len(flush())))
                os._exit(0)
            finally:
                os._exit(1)
        if os.wait()[1]:
            sys.exit(1)


if __name__ == "__main__":
    _serve_request()
