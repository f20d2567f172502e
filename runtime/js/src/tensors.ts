/** Tensors as plain data, so that they own no memory in ONNX Runtime and can be posted from a worker. */

import { BundleError } from "./errors.js";

export type TensorData = Float32Array | Uint8Array | Int32Array | BigInt64Array;

export interface Tensor {
  /** ONNX Runtime's name for the element type. A `bool` is one byte. */
  type: string;
  data: TensorData;
  /** Empty for a scalar. */
  dims: readonly number[];
}

export type Tensors = Map<string, Tensor>;

export function floats(value: number | number[] | number[][]): Tensor {
  const dims = [];
  for (let level: unknown = value; Array.isArray(level); level = level[0]) dims.push(level.length);
  return { type: "float32", data: Float32Array.from([value].flat(2)), dims };
}

export function integers(values: number[]): Tensor {
  return { type: "int32", data: Int32Array.from(values), dims: [values.length] };
}

export function tensorOf(tensors: Tensors, name: string): Tensor {
  const tensor = tensors.get(name);
  if (!tensor) {
    throw new BundleError(`Nothing gives the tensor ${name}. Use a bundle and a package of one version.`);
  }
  return tensor;
}

export function numbersOf(tensors: Tensors, name: string): number[] {
  return Array.from<number | bigint, number>(tensorOf(tensors, name).data, Number);
}

export function numberOf(tensors: Tensors, name: string): number {
  return at(numbersOf(tensors, name), 0);
}

/** A loop, since `every` with a callback is many times slower on a mask's million values. */
export function allFinite({ type, data }: Tensor): boolean {
  if (!type.startsWith("float")) return true;
  for (let index = 0; index < data.length; index++) if (!Number.isFinite(data[index])) return false;
  return true;
}

/** A list's item. One that is missing must never pass as false, 0 or null. */
export function at<Item>(list: readonly Item[], index: number): Item {
  const item = list[index];
  if (item === undefined) {
    throw new BundleError("The manifest's labels do not match its graphs. Export the bundle again.");
  }
  return item;
}
