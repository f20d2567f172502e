/** `Viewfinder`: live frames in, advice out, and the best frame kept. */

import { free } from "./bytes.js";
import { BundleError } from "./errors.js";
import { isInverted, type OrientationOption, type Photo, photoInputs, sourceOf } from "./photo.js";
import type { Screener } from "./screener.js";
import { at, numberOf, numbersOf, tensorOf } from "./tensors.js";

const GRAPHS = ["prepare_frame", "tint_frame", "survey", "interpret_frame"]; // in running order
const LARGE_TENSORS = ["survey_view", "frame_green"];

/** What the viewfinder makes of one frame. It says nothing of the eye's health. */
export interface Guidance {
  /** Whether to take the photo now. */
  ready: boolean;
  /** For the operator. With an `aim`, it names the direction. */
  advice: string;
  /** Higher is sharper, among frames of one eye; 0 with no retina in view. */
  sharpness: number;
  /**
   * From the frame's middle to the part of the retina that belongs there, as shares of the frame's width and
   * height, with x to the right and y down. The camera's view must go that way, so the picture slides the other
   * way. Null unless the camera must be aimed.
   */
  aim: [dx: number, dy: number] | null;
  /** Such a frame cannot be screened. */
  grey: boolean;
}

/** Guides the operator to a photo that can be judged, and keeps the best frame of one eye. */
export class Viewfinder {
  private readonly graphs;
  private kept: { frame: Photo | null; merit: number } = { frame: null, merit: 0 };

  /** Frames take their turns with the screener's photos. Throws `BundleError` if its bundle has no viewfinder. */
  constructor(private readonly screener: Screener) {
    const { graphs } = screener.bundle.manifest;
    this.graphs = GRAPHS.flatMap((wanted) => graphs.filter(({ name }) => name === wanted));
    if (this.graphs.length < GRAPHS.length) {
      throw new BundleError(
        "The bundle has no viewfinder, because it is not for fundus photos or an earlier EdgeRetina exported it. " +
          "Export its runs again, or guide with the bundle that ships.",
      );
    }
  }

  /** A copy of the best frame so far, as it was fed, ready or not. Null before any shows a retina. */
  get best(): Photo | null {
    return this.kept.frame;
  }

  /**
   * Judges RGB or RGBA pixels, or grey ones of a byte each. Their buffer may be reused as soon as this returns.
   * An `inverted` frame is judged upright, so the aim is the upright picture's. It is kept as it was fed.
   */
  async feed(pixels: Photo, options: OrientationOption = {}): Promise<Guidance> {
    const isTurned = isInverted(options);
    const inputs = photoInputs(pixels, isTurned, true);
    const { data, width, height, fullSize, source } = pixels;
    const rgb = tensorOf(inputs, "photo").data as Uint8Array;
    const Bytes = data instanceof Uint8ClampedArray ? Uint8ClampedArray : Uint8Array;
    // The graphs' input may be a copy already. Not `slice`, which in a Node Buffer makes none.
    const copy =
      rgb.length === data.length && !isTurned ? new Bytes(rgb.buffer as ArrayBuffer) : new Bytes(data);
    const kept = this.kept; // now, so that a frame from before a `reset` cannot become the next eye's
    const tensors = await this.screener.run(this.graphs, inputs, sourceOf(pixels));
    for (const name of LARGE_TENSORS) free(tensorOf(tensors, name).data);
    if (rgb.buffer !== copy.buffer) free(rgb);

    const merit = numberOf(tensors, "frame_merit");
    if (merit > kept.merit) {
      kept.merit = merit;
      kept.frame = { data: copy, width, height, ...(fullSize && { fullSize }), ...(source && { source }) };
    } else free(copy);
    const aim = numbersOf(tensors, "frame_aim");
    return {
      ready: numberOf(tensors, "frame_ready") > 0,
      advice: at(this.screener.bundle.manifest.labels.frame_advice ?? [], numberOf(tensors, "frame_advice")),
      sharpness: numberOf(tensors, "frame_sharpness"),
      aim: numberOf(tensors, "frame_has_aim") ? [at(aim, 0), at(aim, 1)] : null,
      grey: numberOf(tensors, "frame_is_grey") > 0,
    };
  }

  /** Forgets the best frame, and any in hand. Call it before each eye, or the last eye's may be screened again. */
  reset(): void {
    this.kept = { frame: null, merit: 0 };
  }
}
