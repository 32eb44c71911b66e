"""Sets the matrix product of `gputally bench --device cpu` against a direct loop on OpenBLAS."""

import ctypes
import json
import os
import random
import statistics
import subprocess
import time
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[1] / "build" / "gputally"
SECONDS = 3
ROUNDS = 7
WIDTH = 512
BY_COLUMNS, AS_IT_IS = 102, 111


def ours() -> tuple[float, int]:
    """Gives FLOP/s and the batch."""
    flags = f"--device cpu --only matmul_fp32 --duration {SECONDS}s --width {WIDTH} --no-store"
    line = [str(PROGRAM), "bench", *flags.split(), "--format", "json", "--config", os.devnull]
    (result,) = json.loads(subprocess.check_output(line, stderr=subprocess.DEVNULL))["results"]
    return result["tests"][0]["throughput"], result["tests"][0]["batch"]


def direct(batch: int) -> float:
    gemm = ctypes.CDLL("libopenblas.so.0").cblas_sgemm
    columns = WIDTH * batch
    numbers = [random.uniform(-1, 1) for _ in range(WIDTH * WIDTH)]
    a = (ctypes.c_float * len(numbers))(*numbers)
    b, c = (ctypes.create_string_buffer(bytes(a) * batch) for _ in range(2))
    shape = (BY_COLUMNS, AS_IT_IS, AS_IT_IS, WIDTH, columns, WIDTH)
    operands = (ctypes.c_float(1), a, WIDTH, b, WIDTH, ctypes.c_float(0), c, WIDTH)
    for seconds in (0.5, SECONDS):
        began, count = time.monotonic(), 0
        while time.monotonic() - began < seconds:
            gemm(*shape, *operands)
            count += 1
    return 2.0 * WIDTH * WIDTH * columns * count / (time.monotonic() - began)


def main() -> None:
    ratios = []
    print("batch  gputally  direct  GFLOP/s")
    for _ in range(ROUNDS):
        rate, batch = ours()
        theirs = direct(batch)
        ratios.append(rate / theirs)
        print(f"{batch:5}  {rate / 1e9:8.1f}  {theirs / 1e9:6.1f}", flush=True)
    print(
        f"median ratio {statistics.median(ratios):.3f}, from {min(ratios):.3f} to {max(ratios):.3f}"
    )


if __name__ == "__main__":
    main()
