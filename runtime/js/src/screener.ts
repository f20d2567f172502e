/** `Screener`: pixels in, results out. */

import type { OnnxRuntime } from "./backend.js";
import { type Bundle, type Digest, type Graph, openBundle, type ReadFile } from "./bundle.js";

import { UsageError } from "./errors.js";
import { migrate } from "./format1.js";
import { type Check, goldenPhotos, requireGolden } from "./golden.js";
import { nameOutputs } from "./naming.js";
import { judgePatient } from "./patient.js";
import {
  halvings,
  isInverted,
  type OrientationOption,
  type Photo,
  photoInputs,
  type PhotoSource,
  type Size,
  sourceOf,
} from "./photo.js";
import { Pipeline } from "./pipeline.js";
import type { Eye, PatientResult, Result, ResultDict, Task } from "./result.js";
import { at, floats, numbersOf, type Tensors } from "./tensors.js";

// A 45 degree field is about 13 mm across, so these would be photos of 26,000 and of 65 pixels.
const MIN_MICRONS_PER_PX = 0.5;
const MAX_MICRONS_PER_PX = 200;

export interface OpenOptions {
  /** The diseases whose flag refers; by default, the bundle's choice. */
  refer?: readonly string[];
  /** A native SHA-256, for an engine on which the one in JavaScript is slow. */
  sha256?: Digest;
}

export interface ScreenOptions extends OrientationOption {
  /** Limits the work; by default, every task. */
  tasks?: readonly Task[];
  eye?: Eye | null;
  /** The scale on the retina, for a pixel of the full-size photo: from 0.5 to 200. */
  micronsPerPx?: number | null;
}

export interface Trace {
  result: Result;
  tensors: Tensors;
}

/** Screens photos with one bundle, of the fundus or the conjunctiva. Calls that overlap run one after another. */
export class Screener {
  private last: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly pipeline: Pipeline,
    private readonly settings: Tensors,
  ) {}

  /** Reads the bundle through `read`, and checks its hashes. `ort` is the ONNX Runtime module. */
  static async open(ort: OnnxRuntime, read: ReadFile, options: OpenOptions = {}): Promise<Screener> {
    const bundle = migrate(await openBundle(read, options.sha256));
    const { labels } = bundle.manifest;
    const settings: Tensors = new Map();
    if (options.refer) settings.set("refers", floats(refersSetting(labels.diseases, options.refer)));
    return new Screener(new Pipeline(ort, bundle), settings);
  }

  get bundle(): Bundle {
    return this.pipeline.bundle;
  }

  /** Screens pixels, or a file through its `Decoder`. Throws `PhotoError` if it cannot be read. */
  async screen(photo: PhotoSource, options: ScreenOptions = {}): Promise<Result> {
    return (await this.examine(photo, options, this.spare())).result;
  }

  /** Like `screen`, with every tensor on the way. */
  trace(photo: PhotoSource, options: ScreenOptions = {}): Promise<Trace> {
    return this.examine(photo, options, []);
  }

  private async examine(source: PhotoSource, options: ScreenOptions, spare: string[]): Promise<Trace> {
    const tasks = [options.tasks ?? Object.keys(this.bundle.manifest.tasks)].flat();
    const graphs = this.pipeline.plan(tasks);
    const stated = new Map([...this.stated(options), ...this.settings]);
    const isTurned = isInverted(options);
    const start = (photo: Photo) => new Map([...photoInputs(photo, isTurned), ...stated]);
    const name = (photo: Photo, tensors: Tensors) => ({
      result: nameOutputs(tensors, photo, tasks, this.bundle, isTurned),
      tensors,
    });
    if (typeof source !== "function") {
      const inputs = start(source); // now, since the caller may reuse its frame while this waits
      return this.inTurn(async () =>
        name(source, await this.pipeline.run(graphs, inputs, sourceOf(source), spare)),
      );
    }

    const afterField = graphs.findIndex((graph) => graph.outputs.includes("field_box")) + 1;
    const sizes = (fullSize: Size, fieldPx?: number) =>
      halvings(fullSize, this.bundle.manifest.working_size_px, fieldPx);
    const findField = async (fieldPx?: number) => {
      const photo = await source((fullSize) => sizes(fullSize, fieldPx));
      return {
        photo,
        found: await this.pipeline.run(graphs.slice(0, afterField), start(photo), sourceOf(photo)),
      };
    };
    return this.inTurn(async () => {
      let { photo, found } = await findField();
      // Inside wide borders, as a clip-on lens leaves, the frame's size says too little about the retina's.
      const fullSize = photo.fullSize ?? photo;
      const fieldPx = at(numbersOf(found, "field_box"), 2);
      if (sizes(fullSize, fieldPx).length < sizes(fullSize).length)
        ({ photo, found } = await findField(fieldPx));
      return name(photo, await this.pipeline.run(graphs.slice(afterField), found, sourceOf(photo), spare));
    });
  }

  /** From a photo, a list of photos or null for each eye. Any `refer` wins; clearing takes both eyes. */
  async screenPatient(
    left: PhotoSource | readonly PhotoSource[] | null,
    right: PhotoSource | readonly PhotoSource[] | null,
    { orientation, micronsPerPx }: Pick<ScreenOptions, "orientation" | "micronsPerPx"> = {},
  ): Promise<PatientResult> {
    const results = [];
    for (const eye of ["left", "right"] as const) {
      for (const photo of [{ left, right }[eye] ?? []].flat()) {
        results.push(await this.screen(photo, { eye, orientation, micronsPerPx }));
      }
    }
    return this.judgePatient(results);
  }

  /** As `screenPatient`, from photos that were screened already, each with its `eye` stated. */
  judgePatient<OfPhoto extends ResultDict>(results: readonly OfPhoto[]): Promise<PatientResult<OfPhoto>> {
    const photos = [...results];
    return this.inTurn(() => judgePatient(this.pipeline, photos));
  }

  /** Loads now the tasks' graphs, which would load on first use. */
  load(onProgress?: (shareLoaded: number) => void): Promise<void> {
    return this.inTurn(async () => {
      const graphs = this.pipeline.plan(Object.keys(this.bundle.manifest.tasks));
      for (const [index, graph] of graphs.entries()) {
        await this.pipeline.load(graph);
        onProgress?.((index + 1) / graphs.length);
      }
    });
  }

  /** Runs the bundle's golden case, and throws `BackendError` unless this device gives the reference's answers. */
  selfTest(): Promise<Check[]> {
    return this.inTurn(async () => {
      const checks = [];
      for (const golden of goldenPhotos(this.bundle)) {
        // With the bundle's own settings, whatever `refer` this screener was given.
        const inputs = new Map([...photoInputs(golden.photo, false), ...this.stated({})]);
        const tensors = await this.pipeline.run(
          this.pipeline.plan(golden.tasks),
          inputs,
          sourceOf(golden.photo),
          this.spare(),
        );
        checks.push(...requireGolden(golden, tensors));
      }
      return checks;
    });
  }

  /** @internal Runs graphs that are in no task, such as the viewfinder's. */
  run(graphs: readonly Graph[], inputs: Tensors, source: string): Promise<Tensors> {
    return this.inTurn(() => this.pipeline.run(graphs, inputs, source));
  }

  /** Waits for the photos in hand, then frees the loaded graphs. */
  close(): Promise<void> {
    return this.inTurn(() => this.pipeline.close());
  }

  /** The tensors that no result holds. */
  private spare(): string[] {
    const graphs = this.bundle.manifest.graphs.filter(({ stage }) => stage !== "interpret");
    return ["photo", ...graphs.flatMap(({ outputs }) => outputs)];
  }

  /** One job at a time, so that memory holds one photo and no session is freed while it runs. */
  private inTurn<Value>(job: () => Promise<Value>): Promise<Value> {
    const done = this.last.then(job);
    const forget = () => undefined; // or the last photo's tensors would stay in memory
    this.last = done.then(forget, forget);
    return done;
  }

  private stated({ eye = null, micronsPerPx = null }: ScreenOptions): Tensors {
    const { eyes } = this.bundle.manifest.labels;
    if (!eyes.includes(eye)) throw new UsageError(`eye is ${String(eye)}. Give "left", "right" or null.`);
    if (
      micronsPerPx !== null &&
      !(
        Number.isFinite(micronsPerPx) &&
        micronsPerPx >= MIN_MICRONS_PER_PX &&
        micronsPerPx <= MAX_MICRONS_PER_PX
      )
    ) {
      const isSmall = micronsPerPx > 0 && micronsPerPx < MIN_MICRONS_PER_PX;
      const cause = isSmall ? " It is probably in millimetres: multiply it by 1000." : "";
      throw new UsageError(
        `micronsPerPx is ${micronsPerPx}, which cannot be a retina's scale.${cause} ` +
          `Give a number from ${MIN_MICRONS_PER_PX} to ${MAX_MICRONS_PER_PX}, or null.`,
      );
    }
    return new Map([
      ["stated_eye", floats(eyes.indexOf(eye))],
      ["microns_per_px", floats(micronsPerPx ?? 0)],
    ]);
  }
}

/** 1 for each class whose flag refers, else 0. */
function refersSetting(classes: string[], refer: readonly string[]): number[] {
  const diseases = classes.filter((name) => name !== "normal");
  const chosen = [refer].flat();
  if (chosen.length === 0 || !chosen.every((name) => diseases.includes(name))) {
    throw new UsageError(`refer is ${JSON.stringify(refer)}. Give one or more of: ${diseases.join(", ")}.`);
  }
  return classes.map((name) => Number(chosen.includes(name)));
}
