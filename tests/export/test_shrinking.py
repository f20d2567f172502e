import numpy as np
import pytest
import torch
from tiny_data import tiny_recipe
from torch import nn

from edgeretina_export.compress.equalize import equalize
from edgeretina_export.compress.graph_editor import GraphEditor, groups_of, run_network
from edgeretina_export.compress.precision import conversions
from edgeretina_export.compress.prune import prune
from edgeretina_export.compress.quantize import quantize
from edgeretina_export.compress.sensitivity import rank_by_damage
from edgeretina_export.compress.weight_rounding import input_moments, round_weights
from edgeretina_export.lint import lint
from edgeretina_export.specs.spec import Step
from edgeretina_export.specs.trace import trace
from edgeretina_runtime.backends import onnx_cpu
from edgeretina_runtime.backends.interface import Graph
from edgeretina_training.engine.qat import disagreement, simulated_int8
from edgeretina_training.engine.run import Run, load_weights
from edgeretina_training.networks.segnet import SegNet
from edgeretina_training.tasks import task_for

VIEWS = list(np.random.default_rng(0).normal(size=(8, 1, 3, 64, 64)).astype(np.float32))
VIT = {"backbone": "vit_tiny_patch16_224", "size_px": 64, "backbone_options": {"img_size": 64, "depth": 2}}


class Lopsided(nn.Module):
    """A residual network in which one channel is a hundred times the others, and no more important."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.wide = nn.Conv2d(3, 16, 3, padding=1), nn.Conv2d(16, 16, 1)
        self.depthwise, self.narrow = nn.Conv2d(16, 16, 3, padding=1, groups=16), nn.Conv2d(16, 16, 1)
        self.head = nn.Conv2d(16, 2, 1)
        with torch.no_grad():
            for writer, reader in ((self.first, self.wide), (self.narrow, self.head)):
                writer.weight[0] *= 100
                reader.weight[:, 0] /= 100

    def forward(self, view):
        stream = self.first(view)
        return self.head(stream + self.narrow(self.depthwise(self.wide(stream).relu()).relu()))


def graph_of(network):
    return trace(Step(Graph("n", "n.onnx", "network", ["view"], ["out"]), network.eval()), {"view": VIEWS[0]})


def error(changed, exact):
    """Relative to the spread of the exact outputs."""
    after, before = (
        np.stack([each["out"] for each in run_network(model, VIEWS)]) for model in (changed, exact)
    )
    return np.sqrt(np.square(after - before).mean()) / before.std()


def test_equalizing_changes_no_output_and_shrinks_the_int8_error():
    exact = graph_of(Lopsided())
    even = equalize(exact, VIEWS)
    assert error(even, exact) < 1e-5
    assert error(quantize(even, VIEWS), exact) < error(quantize(exact, VIEWS), exact) / 3


def test_the_faster_uint8_form_gives_the_stored_int8_forms_answers():
    quantized = quantize(equalize(graph_of(Lopsided()), VIEWS), VIEWS)
    quiet = [VIEWS[0] / 2]  # within the calibrated range
    (fast,) = run_network(quantized, quiet)
    stored = onnx_cpu.load_model(quantized.SerializeToString(), "n", 1, None, True)({"view": quiet[0]})
    assert np.abs(fast["out"] - stored["out"]).mean() < 0.01 * stored["out"].std()


def test_no_two_products_can_overflow_sixteen_bits():
    editor = GraphEditor(quantize(graph_of(Lopsided()), VIEWS))
    largest = {"relu_zero_point": 127, "signed_zero_point": 255}
    for conv in (conv for conv in editor.of_type("Conv") if groups_of(conv) == 1):
        activations, weights = (editor.producer[name] for name in conv.input[:2])
        peak = np.abs(editor.constants[weights.input[0]].astype(int)).max()
        assert 2**14 < 2 * largest[activations.input[2]] * peak < 2**15


def test_the_lopsided_tensors_rank_as_the_most_sensitive():
    worst = rank_by_damage(quantize(graph_of(Lopsided()), VIEWS), VIEWS[:2])[0]
    assert {"/wide/Conv", "/head/Conv"} & set(worst)


def test_each_conversion_keeps_more_in_float_and_comes_closer():
    exact = graph_of(Lopsided())
    plain, _, careful, _ = conversions(exact, "int8", VIEWS)
    assert plain.float_layers == [] and careful.float_layers
    assert error(careful.model, exact) < 0.7 * error(plain.model, exact)
    assert lint(careful.model) == []


@pytest.mark.parametrize(
    ("precision", "most_bytes", "most_error"), [("int8", 0.35, 0.1), ("float16", 0.55, 0.01)]
)
def test_a_vit_shrinks_and_tensorrt_would_take_it(precision, most_bytes, most_error):
    torch.manual_seed(0)
    exact = graph_of(task_for(tiny_recipe("diseases", **VIT)).network(pretrained=False))
    small = next(conversions(exact, precision, VIEWS)).model
    assert lint(small) == []
    assert small.ByteSize() < most_bytes * exact.ByteSize()
    assert 0 < error(small, exact) < most_error


@pytest.mark.parametrize(
    ("task", "settings", "most"),
    [("vessels", {}, 0.5), ("survey", {}, 0.5), ("diseases", {}, 0.4), ("diseases", VIT, 0.8)],
)
def test_pruning_removes_weights_keeps_the_outputs_shapes_and_loads_again(task, settings, most):
    make = task_for(tiny_recipe(task, **settings)).network
    network, view = make(pretrained=False).eval(), torch.from_numpy(VIEWS[0])
    size, shapes = sum(map(torch.numel, network.parameters())), [each.shape for each in network(view)]
    prune(network, 0.5, VIEWS)
    assert sum(map(torch.numel, network.parameters())) < most * size
    assert [each.shape for each in network(view)] == shapes
    loaded = make(pretrained=False).eval()
    load_weights(loaded, network.state_dict())
    torch.testing.assert_close(loaded(view), network(view))


@pytest.mark.parametrize("kernel_px", [1, 3])
def test_pruning_finds_the_channels_that_repeat_others_however_large_and_loses_nothing(kernel_px):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Conv2d(16, 2, kernel_px))
    with torch.no_grad():
        for values in (network[0].weight, network[0].bias):
            values[:4] *= 5
            values[4:12] = torch.cat([2 * values[:4], 3 * values[:4]])
    view = torch.randn(1, 3, 32, 32)
    before = network(view)
    prune(network, 0.5, VIEWS)
    assert network[2].in_channels == 8
    assert (network(view) - before).square().mean().sqrt() < 0.05 * before.std()


def test_pruning_a_segnet_keeps_each_unpooled_channel_with_its_places():
    torch.manual_seed(0)
    network, view = SegNet([16, 16], 2).eval(), torch.from_numpy(VIEWS[0])
    with torch.no_grad():
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.weight[torch.randperm(16)[:8]] = 0
    before = network(view)
    prune(network, 0.5, VIEWS)
    assert network.head.in_channels == 8
    assert (network(view) - before).std() < 0.01 * before.std()


def test_a_pruned_vessel_run_can_go_on_to_learn_lesions(tmp_path):
    parent = Run(tmp_path, tiny_recipe("vessels", lesions=False), [])
    network = parent.task.network(pretrained=False)
    prune(network, 0.5, VIEWS)
    parent.save(network)
    child, view = parent.start_for(tiny_recipe("vessels", lesions=True)).eval(), torch.from_numpy(VIEWS[0])
    vessels, lesions, kinds = child(view)
    torch.testing.assert_close(vessels, network(view))
    assert (lesions.shape[1], kinds.shape[1]) == (1, 4)


def test_a_logit_just_above_zero_stays_in_an_int8_mask(monkeypatch):
    monkeypatch.setattr("edgeretina_export.compress.mask_outputs.LEAST_VALUES", 1000)
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Conv2d(16, 2, 1))
    with torch.no_grad():
        network[2].weight[0] *= 40  # the other plane's logits then span only a few steps
    exact = graph_of(network)
    after, before = (next(run_network(each, VIEWS))["out"][0, 1] for each in (quantize(exact, VIEWS), exact))
    assert len(np.unique(after)) < 20
    assert ((after > 0) == (before > 0)).mean() > 0.97
    assert abs((after - before).mean()) < 0.1 * np.diff(np.unique(after)).min()


def test_learning_to_agree_with_simulated_int8_shrinks_the_real_int8_error():
    network, views = Lopsided(), torch.from_numpy(np.concatenate(VIEWS))[..., :16, :16]
    wanted, exact = network(views).detach(), graph_of(network)
    before = error(quantize(exact, VIEWS), exact)
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(150):
        outputs = network(views)
        with simulated_int8(network) as rounded:
            loss = (outputs - wanted).square().mean() / wanted.var() + disagreement(
                [rounded(views)], [outputs]
            )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    tuned = graph_of(network)
    assert error(quantize(tuned, VIEWS), tuned) < before / 2


class Gated(nn.Module):
    """Squeeze-and-excite, with a loud channel that its gate shuts."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.gate, self.head = nn.Conv2d(3, 16, 3), nn.Conv2d(16, 16, 1), nn.Conv2d(16, 2, 1)
        with torch.no_grad():
            self.first.weight[0] *= 300
            self.gate.weight[:, 0], self.gate.bias[0] = 0, -50

    def forward(self, view):
        found = self.first(view).relu()
        return self.head(found * nn.functional.hardsigmoid(self.gate(found.mean((2, 3), keepdim=True))))


def test_equalizing_passes_through_a_gate_and_quiets_the_channel_that_it_shuts():
    exact = graph_of(Gated())
    even = equalize(exact, VIEWS)
    assert error(even, exact) < 1e-5
    assert error(quantize(even, VIEWS), exact) < error(quantize(exact, VIEWS), exact) / 3


@pytest.mark.parametrize("groups", [1, 4])
def test_careful_rounding_moves_a_layers_outputs_less_than_rounding_to_the_nearest(groups):
    torch.manual_seed(0)
    smooth = list(
        nn.functional.interpolate(torch.randn(8, 4, 8, 8) + 2, 64, mode="bilinear")[:, None].numpy()
    )
    conv = nn.Conv2d(4, 8, 3, groups=groups, bias=False)
    model = trace(Step(Graph("n", "n.onnx", "network", ["view"], ["out"]), conv), {"view": smooth[0]})
    exact = conv.weight.detach().numpy()
    (moments,) = input_moments(model, smooth[1:]).values()
    steps, scale, shift = round_weights(exact, moments, 7)
    scale = scale[:, None, None, None]

    def moved(weights, bias=None):
        change = torch.tensor(weights - exact, dtype=torch.float32)
        return nn.functional.conv2d(torch.tensor(smooth[0]), change, bias, groups=groups).square().mean()

    assert np.abs(steps).max() <= 7
    assert moved(steps * scale, torch.tensor(shift)) < moved((exact / scale).round() * scale) / 3


def test_a_kernel_that_computes_in_float_is_stored_as_floats_with_the_same_values(monkeypatch):
    exact = graph_of(Lopsided())
    mixed = quantize(exact, VIEWS, ["/narrow/Conv"])  # so the depthwise layer before it gives floats
    monkeypatch.setattr("edgeretina_export.compress.float_kernels.MOST_WEIGHTS", 0)
    as_bytes = quantize(exact, VIEWS, ["/narrow/Conv"])
    for model, is_constant in ((mixed, True), (as_bytes, False)):
        editor = GraphEditor(model)
        (depthwise,) = (conv for conv in editor.of_type("Conv") if groups_of(conv) > 1)
        assert (depthwise.input[1] in editor.constants) == is_constant
    assert error(mixed, as_bytes) < 1e-2
