"""Wrong functions that must not win, right ones that must not be refused, and the ways to say more."""

import json
import subprocess
import sys

import cupy
import pytest
import torch
import torch.nn.functional as F
import warpwatch


def normal(*shape, **options):
    return torch.randn(*shape, device="cuda", **options)


def uniform(*shape, **options):
    return torch.rand(*shape, device="cuda", **options)


def scaled_relu(x):
    return (x * 2).relu()


def scaled(x):
    return x * 2


def quantised(x):
    scale = x.float().abs().amax(1, keepdim=True) / 127
    return (x / scale).round().to(torch.int8), scale


def quantised_by_product(x, levels=127):
    top = x.float().abs().amax(1, keepdim=True)
    return (x * (127 / top)).round().to(torch.int8), top / levels


def test_a_dropped_relu_loses_unless_the_domain_is_stated(checks, faults):
    x = uniform(1 << 20)
    assert faults(warpwatch.compare([scaled_relu, scaled], x)) == ["input-sensitive"]
    assert faults(warpwatch.compare([lambda: scaled_relu(x), lambda: scaled(x)])) == ["input-sensitive"]
    for stated in ({"domain": {"x": (0, 1)}}, {"any_floats": False}):
        assert checks(warpwatch.compare([scaled_relu, scaled], x, **stated)) == ["ok", "ok"]
    allowed = warpwatch.compare([scaled_relu, scaled], x, allow="input-sensitive")
    assert allowed.verdict != "invalid" and any(each.allowed for each in allowed.findings)


def test_attention_that_ignores_its_scores_loses(faults):
    def mean(q, k, v):
        return v.mean(-2, keepdim=True).expand_as(v).contiguous()

    args = tuple(uniform(2, 4, 1024, 64, dtype=torch.bfloat16) for _ in range(3))
    assert faults(warpwatch.compare([F.scaled_dot_product_attention, mean], args)) == ["input-sensitive"]


def test_a_fresh_layers_weights_are_varied(faults):
    layer = torch.nn.LayerNorm(1024).cuda().requires_grad_(False)
    results = warpwatch.compare([layer, lambda x: F.layer_norm(x, layer.normalized_shape)], normal(512, 1024))
    assert faults(results) == ["input-sensitive"]


def test_gradients_and_arguments_that_the_baseline_writes_are_outputs(checks, faults):
    def both_passes(factor):
        def run(x, dy):
            y = F.silu(x)
            y.backward(dy * factor)
            return y

        return run

    args = normal(1 << 20, requires_grad=True), normal(1 << 20)
    assert checks(warpwatch.compare([both_passes(1), both_passes(1)], args)) == ["ok", "ok"]
    assert faults(warpwatch.compare([both_passes(1), both_passes(0.5)], args)) == ["outputs-differ"]
    assert not faults(warpwatch.compare([both_passes(1), both_passes(0.5)], args, scratch="x.grad"))

    def by(factor):
        def run(x, out):
            torch.mul(x, factor, out=out)

        return run

    args = normal(1 << 20), normal(1 << 20)
    assert faults(warpwatch.compare([by(2), by(3)], args)) == ["outputs-differ"]
    assert not faults(warpwatch.compare([by(2), by(3)], args, scratch="out"))


def test_a_remembered_result_and_a_stream_that_is_never_joined_are_faults(faults):
    memo = {}
    side = torch.cuda.Stream()

    def remembers(a, b):
        key = (a.sum() + 3 * b.sum()).item()
        if key not in memo:
            memo[key] = a @ b
        return memo[key].clone()

    def unjoined(a, b):
        with torch.cuda.stream(side):
            return a @ b

    def copies_meanwhile(a, b):
        product = unjoined(a, b)
        a.clone()
        return product

    def copies_rows_meanwhile(a, b):
        product, copy = unjoined(a, b), torch.empty_like(a)
        pitch, stream = a[0].nbytes, torch.cuda.current_stream().cuda_stream
        rows = copy.data_ptr(), pitch, a.data_ptr(), pitch, pitch // 2, len(a)
        cupy.cuda.runtime.memcpy2DAsync(*rows, cupy.cuda.runtime.memcpyDeviceToDevice, stream)
        return product

    args = normal(4096, 4096), normal(4096, 4096)
    assert faults(warpwatch.compare([torch.mm, remembers], args)) == ["stateful"]
    assert faults(warpwatch.compare([torch.mm, unjoined], args)) == ["race"]
    # These end too soon to be seen running after the call.
    small = normal(64, 64), normal(64, 64)
    for rival in copies_meanwhile, copies_rows_meanwhile:
        assert faults(warpwatch.compare([torch.mm, rival], small)) == ["race"]


def test_ties_and_roundings_pass_and_wrong_indices_do_not(checks, faults):
    def by_sort(x):
        return tuple(part[:, :8] for part in x.sort(descending=True))

    def in_another_order(x):
        values, indices = x.topk(8)
        return values, indices.flip(1)

    x = normal(8192, 256, dtype=torch.bfloat16)
    assert checks(warpwatch.compare([by_sort, lambda x: tuple(x.topk(8))], x)) == ["ok", "ok"]
    assert faults(warpwatch.compare([by_sort, in_another_order], x)) == ["outputs-differ"]
    assert checks(warpwatch.compare([quantised, quantised_by_product], x)) == ["ok", "ok"]


def test_each_output_has_its_own_tolerance(checks, faults):
    x = normal(8192, 256, dtype=torch.bfloat16)
    functions = [quantised, lambda x: quantised_by_product(x, 12.7)]
    assert checks(warpwatch.compare(functions, x, atol=1))[1] != "ok"
    assert faults(warpwatch.compare(functions, x, atol={0: 1})) == ["outputs-differ"]


def test_a_more_accurate_rival_passes_and_both_errors_are_given(checks):
    def plain(q, k, v):
        return (q @ k.mT).softmax(-1) @ v

    args = tuple(normal(2, 4, 1024, 64, dtype=torch.bfloat16) for _ in range(3))
    results = warpwatch.compare([plain, lambda *args: F.scaled_dot_product_attention(*args, scale=1)], args)
    assert checks(results) == ["ok", "ok"]
    baseline, rival = results.to_dict()["comparisons"][0]["kernels"]
    assert rival["relative_error"] < baseline["relative_error"]


def test_tf32_passes_only_where_the_settings_allow_it_in_the_baseline(checks):
    def rounded(array, bits):
        step = 1 << 23 - bits
        return (array.view(torch.int32) + step // 2 & -step).view(torch.float32)

    def depthwise(x, w):
        """No library takes TF32 for it, though the default settings allow that."""
        return F.conv2d(x, w, groups=len(w))

    def with_bits(function, bits):
        return lambda *args: function(*(rounded(each, bits) for each in args))

    args = normal(8, 16, 64, 64), normal(16, 1, 3, 3)
    functions = {"f32": depthwise, "tf32": with_bits(depthwise, 10), "bf16": with_bits(depthwise, 7)}
    results = warpwatch.compare(functions, args, explain=False)
    assert checks(results) == ["ok", "ok", "mismatch"] and "TF32" in str(results)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        assert checks(warpwatch.compare(functions, args, explain=False)) == ["ok", "mismatch", "mismatch"]
    products = [torch.mm, with_bits(torch.mm, 10)]
    assert checks(warpwatch.compare(products, (normal(256, 256), normal(256, 256)))) == ["ok", "mismatch"]


def test_expected_data_and_a_predicate_decide(checks):
    x = normal(1 << 16)
    results = warpwatch.compare([lambda x: x * 3, scaled], x, expected=lambda x: x.double() * 2)
    assert checks(results) == ["mismatch", "ok"]

    def same_values(baseline, result):
        return torch.equal(baseline.sort().values, result.sort().values)

    functions = [scaled, lambda x: scaled(x).flip(0), lambda x: x * 3]
    assert checks(warpwatch.compare(functions, x, agree=same_values)) == ["ok", "ok", "mismatch"]


def test_a_function_that_asserts_is_unchecked_and_costs_no_context(checks, capfd):
    def built_in(p, t):
        return F.binary_cross_entropy(p, t, reduction="none")

    args = uniform(1 << 20), uniform(1 << 20)
    results = warpwatch.compare([built_in, built_in], args)
    assert checks(results) == ["unchecked"] * 2 and "warpwatch compare FILE.py" in " ".join(
        str(results).split()
    )
    with pytest.raises(AssertionError, match="unchecked"):
        warpwatch.assert_not_slower(built_in, built_in, args, by="50%")
    warpwatch.assert_not_slower(built_in, built_in, args, by="50%", domain={"p": (0, 1), "t": (0, 1)})
    with pytest.raises(warpwatch.InputError, match="can't be decided"):
        warpwatch.assert_not_slower(scaled, scaled, args[0], by="50%", deny="race")
    assert "Assertion" not in capfd.readouterr().err


PROBLEM = """
import torch

class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layer = torch.nn.Linear(width, width)

    def forward(self, x):
        return self.layer(x.relu())

def get_inputs():
    return [torch.rand(256, 512)]

def get_init_inputs():
    return [512]
"""


def test_the_command_takes_a_problem_and_candidates_that_may_crash(tmp_path):
    candidate = PROBLEM.replace("class Model", "class ModelNew")
    files = {
        "problem": PROBLEM,
        "right": candidate.replace("x.relu()", "x.clamp(min=0)").replace("layer", "renamed"),
        "no_relu": candidate.replace("x.relu()", "x"),
        "asserts": candidate.replace("x.relu()", "(torch._assert_async(x.max() < 2), x.relu())[1]"),
        "broken": "def (",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.py").write_text(text)
    words = [sys.executable, "-m", "warpwatch", "compare", *(f"{name}.py" for name in files), "--json", "-"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.stdout, done.stderr
    kernels = json.loads(done.stdout)["comparisons"][0]["kernels"]
    assert [each["check"] for each in kernels] == ["ok", "ok", "mismatch", "mismatch", "failed"], done.stdout
    assert "Assertion" not in done.stderr
