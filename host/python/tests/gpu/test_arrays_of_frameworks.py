"""Arrays that DLPack misreads or refuses."""

import cupyx.scipy.sparse
import jax
import numpy
import pytest
import torch
import warpwatch
from numba import cuda
from torch.testing._internal.two_tensor import TwoTensor
from warpwatch import _arrays

QUICK = {"explain": False, "max_time": 0.01}


class Hollow(torch.Tensor):
    """A wrapper subclass that doesn't say what it wraps."""

    def __new__(cls):
        return cls._make_wrapper_subclass(cls, (4,), device="cuda")

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise NotImplementedError


@pytest.fixture
def z():
    return torch.randn(256, 256, device="cuda", dtype=torch.complex64)


def test_a_wrapper_subclass_is_its_inner_tensors(checks):
    x = TwoTensor(torch.randn(256, 256, device="cuda"), torch.randn(256, 256, device="cuda"))
    before = x.b.clone()
    functions = [lambda x: x.mul_(2) + 1, lambda x: 1 + x.add_(x), lambda x: x.mul_(2) + 2]
    assert checks(warpwatch.compare(functions, (x,), outputs=[0], **QUICK)) == ["ok", "ok", "mismatch"]
    assert torch.equal(x.b, before)


def test_a_conjugated_result_is_compared_by_its_values(z, checks):
    functions = [lambda z: (2 * z).conj_physical(), lambda z: (2 * z).conj(), lambda z: 2 * z]
    assert checks(warpwatch.compare(functions, (z,), **QUICK)) == ["ok", "ok", "mismatch"]


def test_a_negated_result_keeps_its_sign(z, checks):
    functions = [lambda z: (2 * z).conj().imag, lambda z: -2 * z.imag, lambda z: (2 * z).imag]
    assert checks(warpwatch.compare(functions, (z,), **QUICK)) == ["ok", "ok", "mismatch"]


@pytest.mark.parametrize(
    "view", [torch.conj, lambda z: z.conj().imag, lambda z: z.real.to(torch.float8_e5m2)]
)
def test_a_written_view_is_checked_and_set_back(view, z, checks):
    out = view(z)
    before = out.clone()
    functions = [lambda out: out.fill_(2), lambda out: out.fill_(2.0), lambda out: out.fill_(-2)]
    assert checks(warpwatch.compare(functions, (out,), outputs=[0], **QUICK))[2] == "mismatch"
    assert torch.equal(out.to(torch.complex64), before.to(torch.complex64))


def test_results_of_different_shapes_do_not_agree(z):
    functions = [lambda z: 2 * z, lambda z: (2 * z).flatten(), lambda z: torch.view_as_real(2 * z)]
    results = warpwatch.compare(functions, (z,), **QUICK)
    assert [each.verdict for each in results.pairs] == ["invalid", "invalid"]
    assert "[65536]" in str(results)


UNREADABLE = {
    "sparse": lambda: torch.eye(4, device="cuda").to_sparse_csr(),
    "it is sparse": lambda: cupyx.scipy.sparse.csr_matrix((4, 4), dtype="float32"),
    "quantised": lambda: torch.quantize_per_tensor(torch.ones(4), 0.1, 0, torch.qint8),
    "meta": lambda: torch.ones(4, device="meta"),
    "nested": lambda: torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]),
    "isn't known": lambda: torch.empty(4, device="cuda", dtype=torch.bits8),
    "no memory of its own": Hollow,
}


@pytest.mark.parametrize("why", UNREADABLE)
def test_an_array_that_cannot_be_handled_is_an_error(why):
    array = UNREADABLE[why]()
    with pytest.raises(warpwatch.InputError, match=f"^x can't.*{why}"):
        warpwatch.compare([lambda x: x], (array,))
    with pytest.raises(warpwatch.InputError, match=f"^array can't.*{why}"):
        warpwatch.compare([lambda: array])
    with pytest.raises(BufferError, match=why):
        _arrays.result(array, 0)


def test_a_numba_array_is_placed_by_its_address():
    last = len(cuda.gpus) - 1
    with cuda.gpus[last]:
        x = cuda.to_device(numpy.ones(4))
    assert _arrays.on_device(x).device == last
    with pytest.raises(warpwatch.InputError, match=f"x is on GPU {last}"):
        warpwatch.compare([lambda x: x], (x,), device=last + 1)


def test_a_jax_key_is_its_data(checks):
    def draw(key):
        return jax.random.uniform(key, (1024,))

    assert checks(warpwatch.compare([draw, draw], (jax.random.key(1),), **QUICK))[1] in ("ok", "unchecked")
