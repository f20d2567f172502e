/** Running a bundle's graphs in order. Tensors flow between them by name. */

import { loadModel, type OnnxRuntime, type Runner } from "./backend.js";
import { type Bundle, fileOf, type Graph } from "./bundle.js";
import { free } from "./bytes.js";
import { PhotoError, UsageError } from "./errors.js";
import { allFinite, at, floats, numberOf, tensorOf, type Tensors } from "./tensors.js";

const LARGE_BYTES = 2 ** 18;

export class Pipeline {
  private readonly runners = new Map<string, Runner>();
  private closed = false;

  constructor(
    private readonly ort: OnnxRuntime,
    readonly bundle: Bundle,
  ) {}

  /** The graphs that `tasks` need, in running order. */
  plan(tasks: readonly string[]): Graph[] {
    const known = new Map(Object.entries(this.bundle.manifest.tasks));
    const choices = `Give any of: ${[...known.keys()].join(", ")}.`;
    if (tasks.length === 0) throw new UsageError(`No task was given. ${choices}`);
    const needed = tasks.flatMap((task) => {
      const graphs = known.get(task);
      if (!graphs) throw new UsageError(`There is no task ${JSON.stringify(task)}. ${choices}`);
      return graphs;
    });
    return this.bundle.manifest.graphs.filter((graph) => needed.includes(graph.name));
  }

  /**
   * Every tensor, by name. `inputs` replace settings, and later outputs replace earlier ones. A large tensor
   * that is named in `spare` is emptied as soon as no graph needs it.
   */
  async run(
    graphs: readonly Graph[],
    inputs: Tensors,
    source: string,
    spare: readonly string[] = [],
  ): Promise<Tensors> {
    const settings = Object.entries(this.bundle.manifest.settings);
    const tensors = new Map([...settings.map(([name, value]) => [name, floats(value)] as const), ...inputs]);
    const freeSpare = (remaining: readonly Graph[]) => {
      for (const [name, { data }] of tensors) {
        const isSpare = spare.includes(name) && !remaining.some(({ inputs }) => inputs.includes(name));
        if (isSpare && data.byteLength >= LARGE_BYTES) free(data);
      }
    };
    for (const [index, graph] of graphs.entries()) {
      freeSpare(graphs.slice(index));
      if (graph.only_if && !numberOf(tensors, graph.only_if)) continue;
      const feed = new Map(graph.inputs.map((name) => [name, tensorOf(tensors, name)]));
      for (const [name, output] of await (await this.runner(graph)).run(feed)) {
        if (graph.stage === "network" && !allFinite(output)) {
          throw new PhotoError(
            `${source} has no result: the ${graph.name} network gave a value that is not a number. ` +
              "Call selfTest() to check this device and bundle.",
          );
        }
        tensors.set(name, output);
      }
      if (graph.outputs.includes("refusal") && numberOf(tensors, "refusal")) {
        throw new PhotoError(
          `${source} ${at(this.bundle.manifest.labels.refusals, numberOf(tensors, "refusal"))}`,
        );
      }
    }
    freeSpare([]);
    return tensors;
  }

  async load(graph: Graph): Promise<void> {
    await this.runner(graph);
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const runner of this.runners.values()) await runner.release();
    this.runners.clear();
  }

  /** Loaded on first use, so that a viewfinder does not pay for the graphs that it never runs. */
  private async runner(graph: Graph): Promise<Runner> {
    if (this.closed) throw new UsageError("This screener is closed. Open a new one.");
    const runner =
      this.runners.get(graph.name) ??
      (await loadModel(this.ort, fileOf(this.bundle, graph.file), graph.file));
    this.runners.set(graph.name, runner);
    return runner;
  }
}
