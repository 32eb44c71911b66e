"""Loads whose use of a card is known. Usage: loads.py NAME SECONDS. Needs PyTorch.

It prints its pid, when its work began and ended, and how many steps that was.
"""

import json
import os
import sys
import time

import torch

GIB = 1 << 30
WIDTH = 8192
PRODUCTS_OF_A_STEP = 50


def holding():
    block = torch.empty(4 * GIB, dtype=torch.uint8, device="cuda")
    return lambda: (block, time.sleep(0.1))


def matmul():
    matrix = torch.randn(WIDTH, WIDTH, device="cuda", dtype=torch.bfloat16)
    product = torch.empty_like(matrix)
    return lambda: [torch.mm(matrix, matrix, out=product) for _ in range(PRODUCTS_OF_A_STEP)]


def one_sm():
    return lambda: torch.cuda._sleep(200_000_000)


def memory_bound():
    block = torch.zeros(GIB, device="cuda")
    return lambda: [block.add_(1) for _ in range(30)]


def half_duty():
    def step():
        begun = time.time()
        torch.cuda._sleep(20_000_000)
        torch.cuda.synchronize()
        time.sleep(time.time() - begun)

    return step


def upload():
    """A step sends 1 GiB over PCIe."""
    block = torch.ones(GIB, dtype=torch.uint8).pin_memory()
    copy = torch.empty_like(block, device="cuda")
    return lambda: copy.copy_(block, non_blocking=True)


LOADS = {one.__name__: one for one in (holding, matmul, one_sm, memory_bound, half_duty, upload)}


def main(name, seconds):
    step = LOADS[name]()
    step()
    torch.cuda.synchronize()
    start, steps = time.time(), 0
    while time.time() - start < seconds:
        step()
        torch.cuda.synchronize()
        steps += 1
    print(json.dumps(dict(load=name, pid=os.getpid(), start=start, end=time.time(), steps=steps)))


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
