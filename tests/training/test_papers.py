"""The papers' networks, against what the papers and PyTorch say they compute."""

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F

from edgeretina_export.compress.quantize import quantize
from edgeretina_runtime.backends.onnx_cpu import load_model
from edgeretina_training.data.conjunctival_signs import noise_outside_vessels
from edgeretina_training.data.label_enhancement import enhance
from edgeretina_training.data.synthetic_lesions import draw_lesions
from edgeretina_training.graphs.pooling import class_logits, pool_evidence
from edgeretina_training.networks.segnet import SegNet, pool, unpool
from edgeretina_training.recipes.recipe import read_recipe, with_changes
from edgeretina_training.tasks import multiloss, task_for


def network_of(name, *changes):
    return task_for(with_changes(read_recipe(name), changes)).network(pretrained=False).eval()


def test_the_vit_answers_from_its_class_token_after_four_blocks_of_sixteen_heads():
    network, view = network_of("retinal-vit"), torch.randn(2, 3, 224, 224)
    assert [block.attn.num_heads for block in network.encoder.blocks] == [16] * 4
    expected = network.head(network.hidden(network.encoder.forward_features(view)[:, 0]))
    assert network(view).shape == (2, 8, 16, 16)
    torch.testing.assert_close(pool_evidence(network(view)), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("size_px", "cells"), [(320, 10), (112, 4)])
def test_a_hybrid_vit_reads_a_token_from_each_cell_of_its_cnn(size_px, cells):
    network = network_of("retinal-vit-edge", f"{size_px=}", "patch_backbone=mobilenetv3_large_100")
    view = torch.randn(2, 3, size_px, size_px)
    expected = network.head(network.hidden(network.encoder.forward_features(view)[:, 0]))
    assert network(view).shape == (2, 8, cells, cells)
    torch.testing.assert_close(pool_evidence(network(view)), expected, atol=1e-4, rtol=0)


def fit(network, loss_of, steps, learning_rate):
    optimiser = torch.optim.AdamW(network.train().parameters(), learning_rate)
    for _ in range(steps):
        loss_of().backward()
        optimiser.step()
        optimiser.zero_grad()
    network.eval()


def test_the_vit_learns_two_spots_and_each_classs_map_peaks_on_its_own():
    torch.manual_seed(0)
    narrow = ["depth=2", "heads=4", "size_px=56", "classes=[red, green]", "backbone_options={embed_dim: 32}"]
    network, labels = network_of("retinal-vit", *narrow), torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]] * 8)

    def maps_and_cells():
        view, cells = 0.1 * torch.randn(32, 3, 56, 56), torch.rand(32, 16).argsort(1)[:, :2]
        spots = (F.one_hot(cells, 16) * labels[..., None]).view(32, 2, 4, 4)
        view[:, :2] += 2 * F.interpolate(spots, scale_factor=14)
        return network(view), cells

    fit(
        network,
        lambda: F.binary_cross_entropy_with_logits(pool_evidence(maps_and_cells()[0]), labels),
        80,
        0.002,
    )
    maps, cells = maps_and_cells()
    assert ((pool_evidence(maps) > 0) == labels).all()
    assert (maps.flatten(2).argmax(2) == cells)[labels == 1].float().mean() > 0.9


def test_the_segnet_fits_a_small_batch():
    torch.manual_seed(0)
    label = torch.zeros(2, 3, 32, 32)
    label[0, 0, 5:8] = label[0, 1, 20:22] = label[1, 0, :, 22:24] = label[1, 1, :, 9:13] = 1
    view = 0.1 * torch.randn(2, 3, 32, 32) - label[:, :1] - 2 * label[:, 1:2]
    ranges = torch.stack(
        [torch.from_numpy(multiloss.search_ranges(each.any(0).numpy(), 48, 3)) for each in label]
    )
    network = SegNet([8, 8, 16], 2)

    def loss():
        logits = network(view)
        losses = multiloss.cross_entropy(logits, label, torch.ones(3))
        return multiloss.multiloss(losses, multiloss.mismatch(logits, label, ranges), 1)

    fit(network, loss, 100, 0.01)
    is_vessel, is_vein = (network(view) > 0).unbind(1)
    assert (is_vessel * (1 + is_vein) == label[:, 0] + 2 * label[:, 1]).float().mean() > 0.995


def test_hmt_net_fits_a_small_batch():
    torch.manual_seed(0)
    network, view, labels = network_of("hmt-net-edge"), torch.randn(8, 3, 32, 32), torch.arange(8.0) % 2
    fit(network, lambda: F.binary_cross_entropy_with_logits(network(view).mean((1, 2, 3)), labels), 40, 0.005)
    assert ((network(view).mean((1, 2, 3)) > 0) == labels).all()


def test_unpooling_is_pytorchs():
    pooled, places = pool(torch.randn(2, 3, 4, 6))
    torch.testing.assert_close(unpool(pooled, places), F.max_unpool2d(pooled, places, 2))


def test_depth_and_heads_can_be_set_for_the_ablation():
    network = network_of("retinal-vit", "depth=2", "heads=8")
    assert [block.attn.num_heads for block in network.encoder.blocks] == [8] * 2


@pytest.mark.parametrize("backbone", ["resnet18", "vgg11", "swin_tiny_patch4_window7_224"])
def test_the_vits_recipe_takes_other_backbones(backbone):
    maps = network_of("retinal-vit", f"backbone={backbone}")(torch.randn(1, 3, 224, 224))
    assert maps.shape == (1, 8, 7, 7)


def test_single_label_probabilities_are_a_softmax():
    maps, classes = torch.randn(3, 4, 2, 2), ["normal", "a", "b", "c"]
    torch.testing.assert_close(
        class_logits(maps, classes, True).sigmoid(), class_logits(maps, classes).softmax(1)
    )


@pytest.mark.filterwarnings("ignore")
def test_the_exported_segnet_unpools_as_pytorch_does():
    torch.manual_seed(0)
    network, view = SegNet([8, 8, 16], 2).eval(), torch.randn(1, 3, 32, 48)
    model = torch.onnx.export(network, (view,), input_names=["x"], output_names=["y"]).model_proto
    exported = load_model(model.SerializeToString(), "segnet", 1)({"x": view.numpy()})["y"]
    np.testing.assert_allclose(exported, network(view).detach(), atol=1e-4)


@pytest.mark.filterwarnings("ignore")
def test_in_int8_each_window_unpools_to_one_pixel_though_they_tie():
    class Unpooling(torch.nn.Conv2d):
        def forward(self, view):
            return unpool(*pool(super().forward(view).exp()))

    torch.manual_seed(0)
    view = F.interpolate(torch.randn(1, 3, 8, 8), scale_factor=2) + 1e-3 * torch.randn(1, 3, 16, 16)
    model = torch.onnx.export(Unpooling(3, 8, 1).eval(), (view,), input_names=["x"], output_names=["y"])
    rounded = quantize(model.model_proto, [view.numpy()]).SerializeToString()
    unpooled = load_model(rounded, "segnet", 1)({"x": view.numpy()})["y"]
    assert ((unpooled.reshape(8, 8, 2, 8, 2) > 0).sum((2, 4)) == 1).all()


def test_label_enhancement_mends_edges_holes_specks_and_stray_classes():
    pixels, label = np.full((768, 768, 3), 150, np.uint8), np.zeros((768, 768, 3), np.uint8)
    pixels[300:307, 100:600] = 90
    label[301:307, 100:600, 1] = 255  # a vein, a pixel too thin
    label[303, 200] = 0
    label[301:307, 400:410] = (255, 0, 0)
    label[50:52, 50:52, 0] = 255
    pixels[300, 100:600] = 20
    enhanced = enhance(label, pixels)
    assert (enhanced[300:307, 120:580, 1] == 255).all() and not enhanced[:290].any()
    assert not enhanced[:, 120:580, 0].any()


def test_the_full_size_hmt_net_has_the_papers_shape():
    with torch.device("meta"):
        network = network_of("hmt-net")
    shapes = [tuple(weight.shape) for weight in network.fusion.parameters() if weight.shape[2:] == (3, 3)]
    assert shapes == [(4096, 10240, 3, 3), (2048, 4096, 3, 3)]
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(570e6, rel=0.01)


def test_noise_leaves_the_vessels_and_the_surround_alone():
    pixels = np.zeros((112, 112, 3), np.uint8)
    pixels[20:90] = (230, 200, 200)
    cv2.line(pixels, (50, 25), (50, 85), (170, 60, 60), 2)
    changed = (noise_outside_vessels(np.random.default_rng(0), pixels, 6) != pixels).any(2)
    assert not changed[30:80, 50].any() and not changed[:20].any() and changed[30:80, 70:].mean() > 0.9


def test_drawn_lesions_are_small_and_leave_the_photo_they_were_given(demo_pixels):
    healthy = cv2.resize(demo_pixels, (384, 384), interpolation=cv2.INTER_AREA)
    before = healthy.copy()
    darker = draw_lesions(np.random.default_rng(0), healthy, referable=False)[..., 1] < before[..., 1] - 3.0
    assert 3 <= darker.sum() < 400 and (healthy == before).all()
