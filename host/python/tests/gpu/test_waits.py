"""Kernels that wait on other threads through memory. No rewrite of one may hang the caller's process."""

import faulthandler
from collections.abc import Callable, Iterator

import pytest
import torch
import triton
import triton.language as tl
import warpwatch

Checks = Callable[[warpwatch.Results], list[str]]


@pytest.fixture(autouse=True)
def ends_a_hang() -> Iterator[None]:
    faulthandler.dump_traceback_later(120, exit=True)
    yield
    faulthandler.cancel_dump_traceback_later()


@triton.jit
def add_under_a_lock(x, totals, locks, WIDTH: tl.constexpr):
    group = tl.program_id(0) % 64
    column = tl.arange(0, WIDTH)
    values = tl.load(x + tl.program_id(0) * WIDTH + column)
    while tl.atomic_cas(locks + group, 0, 1) == 1:
        pass
    total = totals + group * WIDTH + column
    tl.store(total, tl.load(total) + values)
    tl.debug_barrier()
    tl.atomic_xchg(locks + group, 0)


def test_a_kernel_that_takes_a_lock_is_checked_and_counted(checks: Checks) -> None:
    def locked(x: torch.Tensor) -> torch.Tensor:
        totals = torch.zeros(64, 1024, device="cuda")
        add_under_a_lock[(len(x),)](x, totals, torch.zeros(64, dtype=torch.int32, device="cuda"), 1024)
        return totals

    x = torch.rand(4096, 1024, device="cuda")
    results = warpwatch.compare({"plain": lambda x: x.view(-1, 64, 1024).sum(0), "locked": locked}, (x,))
    assert checks(results) == ["ok", "ok"]
    assert results.to_dict()["comparisons"][0]["kernels"][1]["counts"]["atomics"] > 0


def test_a_compiled_scan_that_looks_back_returns(checks: Checks) -> None:
    def scan(x: torch.Tensor) -> torch.Tensor:
        return x.cumsum(0)

    x = torch.rand(1 << 22, device="cuda")
    assert checks(warpwatch.compare({"eager": scan, "compiled": torch.compile(scan)}, (x,))) == ["ok", "ok"]
