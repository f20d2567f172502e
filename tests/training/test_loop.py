import csv
import json
import multiprocessing
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
import yaml
from tiny_data import tiny_recipe, write_manifest

from edgeretina.cli import main
from edgeretina_runtime.errors import ManifestError, RunError, UsageError
from edgeretina_training.data.squares import SquareCache
from edgeretina_training.engine.batches import load_batches
from edgeretina_training.engine.loop import train
from edgeretina_training.engine.qat import rounding_noise
from edgeretina_training.engine.run import Run
from edgeretina_training.engine.stages import with_columns
from edgeretina_training.networks.depthwise import speed_up_depthwise
from edgeretina_training.recipes.recipe import read_recipe
from edgeretina_training.tasks import Teacher


@pytest.mark.parametrize(
    ("task", "figure"), [("vessels", "vein_dice"), ("survey", "fovea_found"), ("disc", "cup_dice")]
)
def test_each_task_trains_and_leaves_a_run_with_curves(task, figure, tiny_manifest, prepared_cache, tmp_path):
    train(tiny_recipe(task), [tiny_manifest], tmp_path, cache=prepared_cache)
    run = Run.open(tmp_path)
    assert run.step == 2 and 0 <= run.history[-1][figure] <= 1
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.fixture(scope="module")
def teacher(tiny_manifest, prepared_cache, tmp_path_factory):
    recipe = replace(
        tiny_recipe("diseases", steps=90, twins=0, calm_share=1.0), batch_size=8, learning_rate=0.002
    )
    return train(recipe, [tiny_manifest], tmp_path_factory.mktemp("teacher"), cache=prepared_cache)


def test_training_learns_an_obvious_sign(teacher):
    assert teacher.history[-1]["auc_spots"] == 1 and teacher.history[-1]["eye_score"] == 1


def test_a_run_stopped_and_resumed_ends_with_the_same_weights(tiny_manifest, prepared_cache, tmp_path):
    recipe = tiny_recipe("diseases", steps=4)
    whole = train(recipe, [tiny_manifest], tmp_path / "whole", cache=prepared_cache)
    assert train(recipe, [tiny_manifest], tmp_path / "parts", max_minutes=0, cache=prepared_cache).step == 1
    parts = train(recipe, [tiny_manifest], tmp_path / "parts", cache=prepared_cache)
    torch.testing.assert_close(parts.network().state_dict(), whole.network().state_dict(), rtol=0, atol=1e-6)


@pytest.mark.parametrize("task", ["diseases", "disc", "vessels"])
def test_workers_change_no_weight_even_after_resuming(task, tiny_manifest, prepared_cache, tmp_path):
    recipe, data = replace(tiny_recipe(task, steps=3), parts=2, rounding_noise=1), [tiny_manifest]
    alone = train(recipe, data, tmp_path / "alone", cache=prepared_cache, workers=0)
    train(recipe, data, tmp_path / "helped", max_minutes=0, cache=prepared_cache, workers=0)
    helped = train(recipe, data, tmp_path / "helped", cache=prepared_cache, workers=1)
    torch.testing.assert_close(helped.network().state_dict(), alone.network().state_dict(), rtol=0, atol=1e-6)


@pytest.mark.parametrize(("can_prefetch", "processes"), [(True, 2), (False, 0)])
def test_only_a_task_that_allows_it_gets_workers(
    can_prefetch, processes, tiny_manifest, prepared_cache, tmp_path
):
    run = Run(tmp_path, tiny_recipe("diseases", steps=4), [tiny_manifest])
    task_data = run.task.task_data(*run.rows(), SquareCache(prepared_cache))
    task_data.can_prefetch = can_prefetch
    others = set(multiprocessing.active_children())
    batches = load_batches(task_data, run.recipe, 0, None, workers=2)
    assert len(set(multiprocessing.active_children()) - others) == processes
    views = [part.view for (part,) in batches]
    torch.testing.assert_close(
        views, [part.view for (part,) in load_batches(task_data, run.recipe, 0, None, 0)]
    )


class Predicting:
    def batch(self, random, size, predict, done):
        return predict(torch.zeros(size))[0], {}


def test_a_batch_that_calls_the_network_is_made_only_when_its_step_comes():
    task_data, recipe, weights = Predicting(), tiny_recipe("disc", steps=3), [0]
    batches = load_batches(task_data, recipe, 0, lambda view: [view + weights[0]], workers=2)
    for weights[0] in (1, 2, 3):
        assert next(batches)[0].view.tolist() == weights * recipe.batch_size
    task_data.can_prefetch = True
    with pytest.raises(RuntimeError, match="can_prefetch"):
        next(load_batches(task_data, recipe, 0, lambda view: [view], workers=0))


def test_the_command_trains_a_recipe_file_and_will_not_overwrite_another_run(
    tiny_manifest, prepared_cache, tmp_path, capsys
):
    file = tmp_path / "recipe.yaml"
    command = ["train", str(file), "--data", str(tiny_manifest), "--out", str(tmp_path / "run")]
    file.write_text(yaml.safe_dump(asdict(tiny_recipe("diseases"))))
    assert main([*command, "--cache", str(prepared_cache)]) == 0
    weights = Run.open(tmp_path / "run").weights_sha256()
    assert read_recipe(tmp_path / "run") == Run.open(tmp_path / "run").recipe

    file.write_text(yaml.safe_dump(asdict(tiny_recipe("diseases", size_px=96))))
    assert main(command) == 1
    assert "another recipe" in capsys.readouterr().err
    assert Run.open(tmp_path / "run").weights_sha256() == weights


def test_a_run_can_start_from_another_runs_weights_if_they_fit(
    tiny_manifest, prepared_cache, tmp_path, capsys
):
    parent = train(tiny_recipe("diseases"), [tiny_manifest], tmp_path / "parent", cache=prepared_cache)

    def start(name, recipe):
        (file := tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(asdict(recipe)))
        options = ["--data", tiny_manifest, "--out", tmp_path / name, "--start-from", parent.folder]
        return main(["train", str(file), *map(str, options), "--cache", str(prepared_cache)])

    assert start("child", replace(tiny_recipe("diseases"), seed=7, learning_rate=0)) == 0
    child = Run.open(tmp_path / "child")
    torch.testing.assert_close(child.network().head.weight, parent.network().head.weight)
    assert parent.weights_sha256() in child.origin
    assert start("fewer", replace(tiny_recipe("diseases", classes=["spots"]), learning_rate=0)) == 0
    torch.testing.assert_close(
        Run.open(tmp_path / "fewer").network().head.weight, parent.network().head.weight[1:]
    )
    assert start("other", tiny_recipe("diseases", backbone="resnet18")) == 1
    assert "differ in backbone" in capsys.readouterr().err


def test_a_disc_run_with_no_glaucoma_labels_keeps_its_parents_outlines_and_has_no_score(
    tiny_manifest, tmp_path
):
    parent = Run(tmp_path, tiny_recipe("disc"), [])
    parent.save(parent.task.network(pretrained=False))
    child, view = (
        parent.start_for(with_columns(parent.recipe, [tiny_manifest])).eval(),
        torch.randn(1, 3, 64, 64),
    )
    outlines, _ = parent.network()(view)
    assert torch.equal(child(view), outlines)


def test_a_vessel_run_that_gains_lesions_starts_with_its_parents_vessels(tmp_path):
    parent = Run(tmp_path, tiny_recipe("vessels", lesions=False), [])
    parent.save(parent.task.network(pretrained=False))
    child, view = parent.start_for(tiny_recipe("vessels", lesions=True)).eval(), torch.randn(1, 3, 64, 64)
    vessels, lesions, kinds = child(view)
    torch.testing.assert_close(vessels, parent.network().eval()(view))
    assert (lesions < 0).all() and kinds.shape == (1, 4, 16, 16)


def test_a_student_follows_its_teacher_and_will_not_resume_without_it(
    teacher, tiny_manifest, prepared_cache, tmp_path
):
    # The student's rows call every eye normal, and only one healthy eye spotted.
    rows = list(csv.DictReader(tiny_manifest.open()))
    for at, row in enumerate(row for row in rows if row["split"] == "train"):
        row |= {"spots": "" if at else "1", "normal": "1"}
    misleading = write_manifest(tiny_manifest.with_name("misleading.csv"), rows)
    student = teacher.recipe.changed({"seed": 1})
    run = train(student, [misleading], tmp_path / "student", cache=prepared_cache, teachers=[teacher])
    assert run.history[-1]["auc_spots"] == 1 and run.teachers == [teacher.weights_sha256()]
    with pytest.raises(RunError, match="another --teacher"):
        train(student, [misleading], run.folder, cache=prepared_cache)
    with pytest.raises(UsageError, match="cannot teach"):
        train(
            tiny_recipe("disc"), [tiny_manifest], tmp_path / "disc", cache=prepared_cache, teachers=[teacher]
        )


def test_a_teacher_labels_the_vessels_and_lesions_of_photos_that_have_none(
    tiny_manifest, prepared_cache, tmp_path
):
    rows = list(csv.DictReader(tiny_manifest.open()))[:5]
    rows[3] |= {"av": "", "haemorrhages": rows[3]["cup"]}
    rows[2] |= {"normal": ""}
    rows[4] |= {"av": "", "normal": "1", "spots": ""}
    run = Run(
        tmp_path,
        tiny_recipe(
            "vessels", crop_px=768, lesion_share=0.34, model_labelled_share=0.34, mistaken_share=0, rounds=1
        ),
        [write_manifest(tiny_manifest.with_name("lesions.csv"), rows)],
    )
    task_data = run.task.task_data(*run.rows(), SquareCache(prepared_cache))

    def all_vein_and_soft_exudate(view):
        sure = torch.full((len(view), 2, 768, 768), 9.0)
        return [
            sure,
            sure[:, :1],
            torch.tensor([0.0, 0, 0, 9]).view(1, 4, 1, 1).expand(len(view), 4, 192, 192),
        ]

    task_data.learn_from(Teacher("vessels", None, None, all_vein_and_soft_exudate))
    task_data.batches.settings = replace(task_data.settings, pasted_share=0)
    _, targets = task_data.batch(np.random.default_rng(1), 3, None, 0.5)
    outlined, marked, healthy = targets["label"][..., 300:460, 300:460].mean((2, 3)).tolist()
    assert targets["known"].all() and outlined[1] < 0.5 and min(marked[1], healthy[1]) > 0.99
    assert min(outlined[6], marked[6]) > 0.99 and healthy[6] == 0 and targets["label"][1, 4].any()


def test_crops_return_to_where_the_network_marks_a_healthy_eye(tiny_manifest, prepared_cache, tmp_path):
    rows = list(csv.DictReader(tiny_manifest.open()))[:5]
    for row in rows[3:]:
        row |= {"av": "", "normal": "1", "spots": ""}
    shares = {"mistaken_share": 1.0, "lesion_share": 0, "model_labelled_share": 0, "pasted_share": 0}
    recipe = tiny_recipe("vessels", crop_px=64, model_labelled=0, rounds=1, **shares)
    run = Run(tmp_path, recipe, [write_manifest(tiny_manifest.with_name("healthy.csv"), rows)])
    task_data = run.task.task_data(*run.rows(), SquareCache(prepared_cache))

    def marks_one_corner(view):
        lesions = torch.full((1, 1, 768, 768), -9.0)
        lesions[..., :6, :6] = 9
        return [None, lesions]

    view, targets = task_data.batch(np.random.default_rng(0), 8, marks_one_corner, 0)
    assert targets["known"][:, 3:].all() and not targets["label"].any()
    assert (view == 0).float().mean() > 0.3  # beyond the square's edge, where no other crop reaches


def test_crops_seek_out_a_small_lesion_and_each_round_has_other_cameras(
    tiny_manifest, prepared_cache, tmp_path
):
    rows = list(csv.DictReader(tiny_manifest.open()))[:4]
    rows[3] |= {"av": "", "haemorrhages": rows[3]["cup"]}
    recipe = tiny_recipe(
        "vessels", crop_px=64, lesion_share=1.0, model_labelled=0, mistaken_share=0, rounds=2
    )
    run = Run(tmp_path, recipe, [write_manifest(tiny_manifest.with_name("one-lesion.csv"), rows)])
    task_data = run.task.task_data(*run.rows(), SquareCache(prepared_cache))

    def drawn(done):
        torch.manual_seed(0)
        return task_data.batch(np.random.default_rng(0), 40, None, done)

    (first, targets), (again, _), (later, _) = drawn(0.1), drawn(0.4), drawn(0.6)
    # By chance, under one crop in ten would touch it.
    assert targets["label"][:, 4].flatten(1).any(1).float().mean() > 0.4
    assert torch.equal(first, again) and not torch.equal(first, later)


def test_a_class_with_no_positive_label_is_refused(tiny_manifest, prepared_cache, tmp_path):
    with pytest.raises(ManifestError, match="glaucoma"):
        train(
            tiny_recipe("diseases", classes=["spots", "glaucoma"]),
            [tiny_manifest],
            tmp_path,
            cache=prepared_cache,
        )


@pytest.mark.parametrize(
    "text", ["", "task: [", "task: disc\nsteps: many\nbatch_size: 1\nlearning_rate: 1", "- 1"]
)
def test_a_bad_recipe_is_refused_by_name(text, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(RunError, match=r"mine\.yaml"):
        read_recipe(tmp_path / "mine.yaml")


def test_a_run_from_a_newer_version_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(RunError, match="newer"):
        Run.open(tmp_path)


@pytest.mark.parametrize("stride", [1, 2])
def test_the_fast_depthwise_convolution_has_pytorchs_gradients(stride):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Conv2d(16, 16, 5, stride, 2, groups=16, bias=False))
    image = torch.randn(2, 16, 14, 14).to(memory_format=torch.channels_last).requires_grad_()

    def gradients():
        return torch.autograd.grad(network(image).square().sum(), [image, network[0].weight])

    expected = gradients()
    speed_up_depthwise(network)
    torch.testing.assert_close(gradients(), expected, rtol=1e-3, atol=1e-3)


def test_rounding_noise_is_as_large_as_rounding_and_ends_with_its_block():
    layer, image = torch.nn.Conv2d(1, 1, 1, bias=False), torch.linspace(0, 127, 40_000).view(1, 1, 200, 200)
    torch.nn.init.ones_(layer.weight)
    with rounding_noise(layer, 2):
        assert (layer(image) - image).std().item() == pytest.approx(
            2 * (image.round() - image).std().item(), rel=0.02
        )
    assert torch.equal(layer(image), image)
    with rounding_noise(layer.requires_grad_(False), 2):
        assert torch.equal(layer(image), image)
