"""A small labelled data set, made from the demo photo, and recipes that train on it in seconds."""

import csv
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image
from sample_photo import demo_photo

SIDE = 448
DISC, FOVEA = (70, 205), (223, 224)  # in the demo photo at that size


def write_data(folder, patients=8):
    """Two eyes for each patient. Odd patients have `spots`: bright dots drawn on both eyes."""
    folder.mkdir(parents=True, exist_ok=True)
    photo = np.asarray(Image.open(demo_photo()).resize((SIDE, SIDE), Image.Resampling.LANCZOS))
    random = np.random.default_rng(0)
    green = photo[..., 1].astype(int)
    dark = (cv2.medianBlur(photo[..., 1], 15) - green > 6) & (green > 20)
    upper = np.arange(SIDE)[:, None] < SIDE // 2
    labels = {
        "av": 255 * np.dstack([dark & upper, 0 * dark, dark & ~upper]).astype(np.uint8),
        "disc": cv2.circle(np.zeros((SIDE, SIDE), np.uint8), DISC, 31, 255, -1),
        "cup": cv2.circle(np.zeros((SIDE, SIDE), np.uint8), DISC, 14, 255, -1),
    }
    rows = []
    for eye, step in (("left", 1), ("right", -1)):
        for name, label in labels.items():
            Image.fromarray(label[:, ::step]).save(folder / f"{name}-{eye}.png")
        for patient in range(patients):
            pixels = (photo * random.uniform(0.8, 1, 3)).astype(np.uint8)
            for place in random.integers(130, 330, (40 * (patient % 2), 2)).tolist():
                cv2.circle(pixels, place, 4, (250, 230, 120), -1)
            Image.fromarray(pixels[:, ::step]).save(folder / f"{patient}-{eye}.jpg", quality=95)
            row = {"image": f"{patient}-{eye}.jpg", "patient": patient, "eye": eye}
            row |= {
                "split": "val" if patient < 2 else "train",
                "spots": patient % 2,
                "normal": 1 - patient % 2,
            }
            row |= {name: f"{name}-{eye}.png" for name in labels}
            for name, (x, y) in (("disc", DISC), ("fovea", FOVEA)):
                row |= {f"{name}_x": x if step == 1 else SIDE - 1 - x, f"{name}_y": y}
            rows.append(row)
    return write_manifest(folder / "manifest.csv", rows)


def write_manifest(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def tiny_recipe(task, steps=2, **settings):
    from edgeretina_training.recipes.recipe import read_recipe

    recipe = read_recipe(task)
    if task == "diseases":
        settings = {
            "classes": ["normal", "spots"],
            "helper_classes": [],
            "optional_classes": [],
            "size_px": 128,
            "twins": 1,
            "drawn_lesions": 0,
            "drawn_patches": 0,
            "drawn_haze": 0,
        } | settings
    if task == "vessels":
        settings = {"crop_px": 192} | settings
    return replace(
        recipe,
        steps=steps,
        batch_size=4,
        validations=1,
        pretrained=False,
        earlier_stages=[],
        rounding_noise=0,
        quantization_aware=False,
        learning_rate=0.001,
        settings=recipe.settings | settings,
    )
