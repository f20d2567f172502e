"""What the pictures cost beside a screening, and how the report's cost grows with the batch."""

import io
import itertools
import json
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import DEMO_PHOTO, alternate, print_table

import cv2
from PIL import Image

from edgeretina import Screener
from edgeretina_runtime.report import write_report
from edgeretina_runtime.report.pictures import save_pictures


def main() -> None:
    cv2.setNumThreads(1)
    screener = Screener(threads=1)
    with tempfile.TemporaryDirectory() as scratch:
        out, stems, calls = Path(scratch), map(str, itertools.count()), {}
        for megapixels in (1, 12):
            photo = io.BytesIO()
            side = round(1000 * megapixels**0.5)
            Image.open(DEMO_PHOTO).resize((side, side)).save(photo, "JPEG", quality=90)
            result = screener.screen(photo.getvalue())
            calls[f"screen, {megapixels} MP"] = partial(screener.screen, photo.getvalue())
            for name, masks in (("pictures", False), ("pictures and masks", True)):
                calls[f"{name}, {megapixels} MP"] = lambda result=result, masks=masks: save_pictures(
                    result, out, next(stems), masks
                )
        print_table(alternate(calls, 15))

        line = json.dumps(result.to_dict() | {"files": save_pictures(result, out, "demo", True)}) + "\n"
        print("\n| Photos in the report | s | ms per photo |\n| --- | --- | --- |")
        for photos in (500, 5_000, 50_000):
            with (out / "results.jsonl").open("w") as file:
                file.writelines(itertools.repeat(line, photos))
            start = time.perf_counter()
            write_report(out)
            seconds = time.perf_counter() - start
            print(f"| {photos} | {seconds:.1f} | {1000 * seconds / photos:.2f} |")


if __name__ == "__main__":
    main()
