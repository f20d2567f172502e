/** The values of a bundle's declared outputs on one photo. */

import type { Output } from "./bundle.js";
import type { Placement } from "./placement.js";
import type { Box, Mask, OutputValue, PlacedMap, Point } from "./result.js";
import { at, numberOf, numbersOf, tensorOf, type Tensors } from "./tensors.js";

/** Those that were asked for, and that the photo has. */
export function shownOutputs(declared: Output[], tensors: Tensors, tasks: readonly string[]): Output[] {
  return declared.filter(
    ({ tensor, tasks: wantedBy, only_if, unless, index }) =>
      wantedBy.some((task) => task === "quality" || tasks.includes(task)) &&
      tensors.has(tensor) &&
      (!only_if || numberOf(tensors, only_if)) &&
      !(unless && at(numbersOf(tensors, unless), index ?? 0)),
  );
}

export function readOutput(output: Output, tensors: Tensors, place: Placement): OutputValue {
  switch (output.type) {
    case "scores":
      return byName(output.names, numbersOf(tensors, output.tensor));
    case "point":
      return place.point(numbersOf(tensors, output.tensor) as Point);
    case "value":
      return at(numbersOf(tensors, output.tensor), output.index ?? 0);
    case "mask":
      return {
        ...at(planesOf(tensors, output.tensor, output.box!, place), 0),
        soft: planesOf(tensors, output.planes!, output.box!, place).map(({ data }) => data) as Mask["soft"],
        shares: output.summary ? numbersOf(tensors, output.summary) : [],
        counts: output.counts ? byName(output.names, numbersOf(tensors, output.counts)) : {},
      } satisfies Mask;
  }
}

export function byName<Value>(names: string[], values: Value[]): Record<string, Value> {
  return Object.fromEntries(names.map((name, index) => [name, at(values, index)]));
}

/** Each square plane of a tensor of bytes, over the tensor `box`. */
export function planesOf(tensors: Tensors, name: string, box: string, place: Placement): PlacedMap[] {
  const { data, dims } = tensorOf(tensors, name);
  const side = at(dims, dims.length - 1);
  return Array.from({ length: data.length / side ** 2 }, (_, index) => ({
    data: place.plane((data as Uint8Array).subarray(index * side ** 2, (index + 1) * side ** 2)),
    side,
    box: place.box(numbersOf(tensors, box) as Box),
  }));
}
