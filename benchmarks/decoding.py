"""What `read_photo` costs from each kind of source, beside Pillow and OpenCV on the same JPEG."""

import functools
import io
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import DEMO_PHOTO, alternate, print_table

import cv2
import numpy as np
from PIL import Image

from edgeretina_runtime.photo import read_photo

WORKING_SIZE_PX = 768
SIZES = {"1 MP": (1024, cv2.IMREAD_COLOR), "12 MP": (3464, cv2.IMREAD_REDUCED_COLOR_4)}


def with_pillow(data: bytes) -> object:
    image = Image.open(io.BytesIO(data))
    image.draft("RGB", (WORKING_SIZE_PX, WORKING_SIZE_PX))
    return np.asarray(image)


def with_opencv(data: bytes, flags: int) -> object:
    return cv2.cvtColor(cv2.imdecode(np.frombuffer(data, np.uint8), flags), cv2.COLOR_BGR2RGB)


def decoders(scratch: Path) -> dict[str, Callable[[], object]]:
    calls: dict[str, Callable[[], object]] = {}
    for size, (side, flags) in SIZES.items():
        image, file = Image.open(DEMO_PHOTO).resize((side, side)), scratch / f"{side}.jpg"
        image.save(file, quality=95)
        data = file.read_bytes()
        sources = {"JPEG path": file, "JPEG bytes": data, "array": np.asarray(image), "PIL image": image}
        for kind, source in sources.items():
            calls[f"{size}, {kind}"] = functools.partial(read_photo, source, WORKING_SIZE_PX)
        calls[f"{size}, Pillow alone"] = functools.partial(with_pillow, data)
        calls[f"{size}, OpenCV alone"] = functools.partial(with_opencv, data, flags)
    return calls


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        print_table(alternate(decoders(Path(folder)), repeats=30))
