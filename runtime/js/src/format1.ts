/** Bundles of format 1, brought up to today's format as they are opened, with the same additions as in Python. */

import type { Bundle, Graph, Labels, Output } from "./bundle.js";
import { ADDITIONS, CHECK_PIXELS } from "./format1.generated.js";

interface Additions {
  graph: Graph;
  settings: Record<string, number>;
  labels: Partial<Labels>;
  kinds: Record<string, { outputs: Output[] }>;
}

/** Format 1 left the checks on grey and BGR pictures to the host, so it gets their graph. */
export function migrate(bundle: Bundle): Bundle {
  const { manifest } = bundle;
  if (manifest.format_version > 1) return bundle;
  const { graph, settings, labels, kinds } = ADDITIONS as Additions;
  const tasks = Object.entries(manifest.tasks).map(([task, names]): [string, string[]] => [
    task,
    [graph.name, ...names],
  ]);
  return {
    sha256: bundle.sha256,
    files: new Map([...bundle.files, [graph.file, Uint8Array.from(CHECK_PIXELS)]]),
    manifest: {
      ...manifest,
      graphs: [graph, ...manifest.graphs],
      tasks: Object.fromEntries(tasks),
      settings: { ...manifest.settings, ...settings },
      labels: { ...manifest.labels, ...labels },
      outputs: (kinds[manifest.kind]?.outputs ?? []).map((each) =>
        each.type === "scores" ? { ...each, names: manifest.labels.diseases } : each,
      ),
    },
  };
}
