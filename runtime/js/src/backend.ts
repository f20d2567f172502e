/** ONNX Runtime on the CPU. The caller passes it in, so one package serves browsers and React Native. */

import { free, fromAscii, overwrite } from "./bytes.js";
import { BackendError, BundleError } from "./errors.js";
import type { Tensor, TensorData, Tensors } from "./tensors.js";

interface RuntimeTensor {
  readonly type: string;
  readonly data: unknown;
  readonly dims: readonly number[];
  dispose(): void;
}

interface Session {
  run(feed: object): Promise<Readonly<Record<string, RuntimeTensor>>>;
  release(): Promise<void>;
}

/** What is used of `onnxruntime-web` or `onnxruntime-react-native`, 1.24 or newer. */
export interface OnnxRuntime {
  Tensor: new (type: never, data: never, dims: readonly number[]) => RuntimeTensor;
  InferenceSession: { create(model: Uint8Array, options: object): Promise<Session> };
}

export interface Runner {
  run(feed: Tensors): Promise<Tensors>;
  release(): Promise<void>;
}

export const BACKEND = "onnxruntime";

// Stored as int8 for TensorRT, but faster as uint8 here. docs/bundle.md explains the bytes.
const UINT8_ZERO_POINTS = [
  ["\x10\x03B\x0frelu_zero_pointJ\x01\x00", "\x10\x02B\x0frelu_zero_pointJ\x01\x00"],
  ["\x10\x03B\x11signed_zero_pointJ\x01\x00", "\x10\x02B\x11signed_zero_pointJ\x01\x80"],
] as const;

const SESSION_OPTIONS = {
  // No other provider is asked for, since a failing one falls back without a word.
  executionProviders: ["cpu"],
  // Each session would keep an arena of its own, and a pattern for every photo size that it has seen.
  enableCpuMemArena: false,
  enableMemPattern: false,
  logSeverityLevel: 4, // errors arrive as exceptions
};

export async function loadModel(ort: OnnxRuntime, stored: Uint8Array, name: string): Promise<Runner> {
  const model = new Uint8Array(stored);
  for (const [from, to] of UINT8_ZERO_POINTS) overwrite(model, fromAscii(from), fromAscii(to));
  let session: Session;
  try {
    session = await ort.InferenceSession.create(model, SESSION_OPTIONS);
  } catch (cause) {
    throw new BundleError(
      `ONNX Runtime cannot load ${name}: ${String(cause)} Check that it starts, and is 1.24 or newer.`,
      { cause },
    );
  }
  free(model);
  return { run: (feed) => run(ort, session, feed, name), release: () => session.release() };
}

async function run(ort: OnnxRuntime, session: Session, feed: Tensors, name: string): Promise<Tensors> {
  const inputs: Record<string, RuntimeTensor> = {};
  let outputs: Readonly<Record<string, RuntimeTensor>> = {};
  try {
    for (const [key, { type, data, dims }] of feed) {
      inputs[key] = new ort.Tensor(type as never, data as never, dims);
    }
    outputs = await session.run(inputs);
    return new Map(Object.entries(outputs).map(([key, output]) => [key, plain(output)]));
  } catch (cause) {
    throw new BackendError(`ONNX Runtime failed in ${name}: ${String(cause)}`, { cause });
  } finally {
    for (const tensor of [...Object.values(inputs), ...Object.values(outputs)]) tensor.dispose();
  }
}

/** On the CPU, an output's array is already a copy that outlives the tensor. */
function plain({ type, data, dims }: RuntimeTensor): Tensor {
  return { type, data: data as TensorData, dims };
}
