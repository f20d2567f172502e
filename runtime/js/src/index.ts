/** Offline screening of fundus photos. Needs no DOM and no Node; `edgeretina/web` adds a browser's part. */

export type { OnnxRuntime } from "./backend.js";
export type { Bundle, Digest, Manifest, Output, ReadFile } from "./bundle.js";
export { BackendError, BundleError, EdgeRetinaError, PhotoError, UsageError } from "./errors.js";
export { type Check, goldenPhoto } from "./golden.js";
export type { Decoder, Halvings, Photo, PhotoSource, Size } from "./photo.js";
export type * from "./result.js";
export { toDict } from "./result.js";
export { type OpenOptions, Screener, type ScreenOptions, type Trace } from "./screener.js";
export type { Tensor, Tensors } from "./tensors.js";
export { type Guidance, Viewfinder } from "./viewfinder.js";
