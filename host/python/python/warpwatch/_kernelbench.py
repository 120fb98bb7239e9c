"""`warpwatch compare problem.py candidate.py…`, for files in KernelBench's format."""

import importlib.util
import itertools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from . import _values
from ._compare import compare
from .errors import Error, InputError

# Both sides draw their weights from it, in case they name them differently.
_SEED = 42


class _Candidate(torch.nn.Module):  # type: ignore[misc]
    """It is loaded in its first call, so that a file that doesn't build, or that crashes, loses only itself."""

    def __init__(self, path: Path, build: Callable[[Any], Any], reference: Any):
        super().__init__()
        self._path = path
        self._build = build
        self.reference = reference
        self._call: Callable[..., object] | None = None

    def __call__(self, *args: object) -> object:
        """Not `forward`, whose hooks would add to the time of an eager loop."""
        if self._call is None:
            model = self._build(_defined(_loaded(self._path), "ModelNew", self._path))
            share_weights(self.reference, model)
            self._call = model.__call__
        return self._call(*args)


def main() -> None:
    problem, *candidates = map(Path, sys.argv[1:])
    try:
        _compare(problem, candidates)
    except Error as error:
        sys.exit(f"error: {error}")


def _compare(problem: Path, candidates: list[Path]) -> None:
    module = _loaded(problem)
    kind, get_inputs, get_init_inputs = (
        _defined(module, name, problem) for name in ("Model", "get_inputs", "get_init_inputs")
    )
    if not torch.cuda.is_available():
        raise InputError("PyTorch finds no GPU, which a problem in KernelBench's format needs")

    def build(kind: Any) -> Any:
        torch.manual_seed(_SEED)
        settings = _values.mapped(_on_gpu, get_init_inputs())
        torch.manual_seed(_SEED)
        return kind(*settings).cuda()

    with torch.no_grad():
        reference = build(kind)
        args = tuple(_values.mapped(_on_gpu, get_inputs()))
        functions = {"Model": reference}
        stems = [path.stem for path in candidates] + ["Model"]
        for path in candidates:
            name = path.stem if stems.count(path.stem) == 1 else str(path)
            functions[name] = _Candidate(path, build, reference)
        # A batch norm counts its calls, which nothing reads.
        counters = [each for name, each in reference.named_buffers() if name.endswith("num_batches_tracked")]
        compare(functions, args, name=problem.stem, scratch=counters)


def share_weights(reference: Any, model: Any) -> None:
    """Gives the model the reference's own tensors: those of the same name, or else with the same values."""
    theirs = {name: tensor for name, _, _, tensor in _weights(reference)}
    own = list(_weights(model))
    unclaimed = {name: each for name, each in theirs.items() if name not in {name for name, *_ in own}}
    for name, owner, attribute, tensor in own:
        equal = (key for key, each in unclaimed.items() if _is_like(each, tensor) and each.equal(tensor))
        twin = theirs[name] if name in theirs else unclaimed.pop(next(equal, ""), None)
        if twin is not None and _is_like(twin, tensor):
            setattr(owner, attribute, twin)
        elif twin is not None and twin.shape == tensor.shape:
            tensor.detach().copy_(twin)


def _weights(model: Any) -> Iterator[tuple[str, Any, str, Any]]:
    for prefix, owner in model.named_modules():
        for attribute, tensor in itertools.chain(owner._parameters.items(), owner._buffers.items()):
            if tensor is not None:
                yield f"{prefix}.{attribute}", owner, attribute, tensor


def _is_like(one: Any, other: Any) -> bool:
    return all(
        read(one) == read(other) for read in (type, torch.Tensor.size, torch.Tensor.stride, torch.Tensor.type)
    )


def _on_gpu(array: Any) -> Any:
    return array.cuda() if _values.is_tensor(array) else array


def _loaded(path: Path) -> Any:
    """As a module with a file, where Triton finds its kernels' source."""
    name = f"_warpwatch_{len(sys.modules)}_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path.absolute())
    if not spec or not spec.loader:
        raise InputError(f"{path}: it is no Python file; end its name with .py")
    sys.path.append(str(path.absolute().parent))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _defined(module: Any, name: str, path: Path) -> Any:
    if not hasattr(module, name):
        raise InputError(
            f"{path}: it doesn't define {name}; a problem has Model, get_inputs and get_init_inputs, and each "
            "candidate after it has ModelNew"
        )
    return getattr(module, name)
