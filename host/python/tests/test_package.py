"""What needs neither a GPU nor a framework."""

import json
import os
import subprocess
import sys
from importlib import metadata, resources
from pathlib import Path

import pytest
import warpwatch

NO_GPU = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}


def python(*words):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, env=NO_GPU, check=False)


def test_importing_it_imports_no_framework():
    done = python("-c", "import json, sys, warpwatch; print(json.dumps(list(sys.modules)))")
    assert not {"numpy", "torch", "cupy", "triton", "tqdm"} & set(json.loads(done.stdout))


def test_it_ships_its_types_and_the_commands_version():
    assert resources.files("warpwatch").joinpath("py.typed").is_file()
    assert resources.files("warpwatch").joinpath("_native.pyi").is_file()
    assert warpwatch.__version__ == metadata.version("warpwatch")
    assert python("-m", "warpwatch", "--version").stdout.split() == ["warpwatch", warpwatch.__version__]


@pytest.mark.parametrize("call", ["compare([abs, abs], (1,))", "do_bench(print)"])
def test_with_no_gpu_nothing_is_called(call):
    done = python("-c", f"import warpwatch; warpwatch.{call}")
    assert "NoGpuError: no GPU" in done.stderr and done.stdout == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"functions": {}}, "give 1 to 256 functions"),
        ({"functions": abs}, "give 1 to 256 functions"),
        ({"functions": {"a": abs, "b": 3}}, "b can't be called"),
        ({"args": [1, 2]}, r"args=\(x, y\)"),
        ({"args": []}, "a sweep takes 1 to 10,000"),
        ({"args": iter(lambda: (1,), None)}, "a sweep takes 1 to 10,000"),
        ({"outputs": [1]}, "The arguments are: x"),
        ({"cache": "tepid"}, "give one of cold, warm"),
        ({"judge": "loop"}, "give one of graph, eager, sustained"),
        ({"margin": 2}, "such as 0.02"),
        ({"margin": "two"}, 'such as "2%"'),
        ({"max_time": float("nan")}, "seconds above 0"),
        ({"rtol": -1}, "isn't negative"),
        ({"seed": -1}, "seed is -1"),
        ({"against": "last"}, "previous"),
        ({"unchecked": ["c"]}, "the functions are a, b"),
    ],
)
def test_bad_input_is_refused_before_the_gpu_is_needed(options, message):
    with pytest.raises(warpwatch.InputError, match=message):
        warpwatch.compare(**{"functions": {"a": abs, "b": abs}, "args": (1,), **options})


@pytest.mark.parametrize("options", [{"return_mode": "best"}, {"quantiles": [50]}])
def test_do_bench_refuses_what_tritons_does(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        warpwatch.do_bench(print, **options)


@pytest.mark.parametrize(
    ("text", "message"), [("print('hello')", "it makes no comparison"), ("1 / 0", "ZeroDivisionError")]
)
def test_the_command_says_what_is_wrong_with_a_python_file(text, message, tmp_path):
    Path(tmp_path, "kernels.py").write_text(text)
    done = python("-m", "warpwatch", "compare", tmp_path / "kernels.py")
    assert done.returncode == 2 and message in done.stderr and "kernels.py" in done.stderr
