/**
 * From a photo's URI to a result, in an Expo app. Copy this file into the app; docs/phones.md has the steps.
 * It is type-checked against these packages and tested on scripted ones, but has not been run on a device.
 */

import { BackendError, type Decoder, type OnnxRuntime, PhotoError } from "edgeretina";
import { type Result, Screener, type ScreenOptions } from "edgeretina";
import { decodePng, type Pause } from "edgeretina/png";
import { Asset } from "expo-asset";
import { CryptoDigestAlgorithm, digest, randomUUID } from "expo-crypto";
import { File, Paths } from "expo-file-system";
import { ImageManipulator, SaveFormat } from "expo-image-manipulator";
import * as ort from "onnxruntime-react-native";

declare function setTimeout(callback: () => void, milliseconds: number): unknown;

const BUSY_MS = 30; // of decoding, before the app gets its turn

/** The binding drops the session options of a model that is given as bytes, and keeps those of a file. */
const throughFiles: OnnxRuntime = {
  Tensor: ort.Tensor,
  InferenceSession: {
    async create(model, options) {
      const file = new File(Paths.cache, `edgeretina-${randomUUID()}`);
      try {
        await file.write(model);
        // The binding takes off "file://", but leaves an escape such as %20.
        return await ort.InferenceSession.create(decodeURIComponent(file.uri), options);
      } finally {
        if (file.exists) file.delete();
      }
    },
  },
};

/** `assets` is the default export of the index.ts that `edgeretina-copy-bundle --react-native` writes. */
export async function openScreener(assets: Record<string, number>): Promise<Screener> {
  requirePinnedLibrary();
  const read = async (name: string) => {
    const module = assets[name];
    if (module === undefined) throw new Error("it is not among the app's assets");
    // In a release build this unpacks the asset from the app, with no network.
    const asset = await Asset.fromModule(module).downloadAsync();
    return new File(asset.localUri ?? asset.uri).bytes();
  };
  // Hermes interprets JavaScript, so the package's own SHA-256 would hold up the start.
  const sha256 = async (content: Uint8Array) =>
    new Uint8Array(await digest(CryptoDigestAlgorithm.SHA256, content));
  const screener = await Screener.open(throughFiles, read, { sha256 });
  try {
    await screener.selfTest();
  } catch (error) {
    await screener.close();
    throw error;
  }
  return screener;
}

/** Unless it is pinned, a build takes the newest native library, whose telemetry starts with a session. */
function requirePinnedLibrary(): void {
  const native = (globalThis as { OrtApi?: { version: string } }).OrtApi?.version;
  if (!native?.startsWith("1.24.")) {
    throw new BackendError(
      `The app has ONNX Runtime's native library ${native}, which may send telemetry. ` +
        "Run `npx edgeretina-patch-react-native` and `npx expo prebuild --clean`, and build again.",
    );
  }
}

export function screenUri(screener: Screener, uri: string, options?: ScreenOptions): Promise<Result> {
  return screener.screen(fromUri(uri), options);
}

/** The platform decodes the file, turns it upright by its EXIF tag, and shrinks it. */
export function fromUri(uri: string): Decoder {
  return async (halvings) => {
    const context = ImageManipulator.manipulate(uri);
    const held: { release(): void }[] = [context];
    let copy: File | undefined;
    try {
      const upright = await context.renderAsync();
      held.push(upright);
      const fullSize = { width: upright.width, height: upright.height };
      // One halving at a time: Android's scaler is bilinear, and a larger step would skip pixels.
      for (const size of halvings(fullSize)) context.resize(size);
      const shrunk = await context.renderAsync();
      held.push(shrunk);
      // Expo hands over no raw pixels, and PNG is its lossless way out.
      copy = new File((await shrunk.saveAsync({ format: SaveFormat.PNG })).uri);
      return { ...(await decodePng(await copy.bytes(), takeTurns())), fullSize, source: uri };
    } catch (cause) {
      throw new PhotoError(`${uri} cannot be read: ${String(cause)}. Give a whole JPEG or PNG photo.`, {
        cause,
      });
    } finally {
      copy?.delete(); // a patient's photo must not stay in the cache
      for (const native of held) native.release();
    }
  };
}

/** Hermes needs seconds for a large PNG, on the thread that also handles the app's touches and rendering. */
function takeTurns(): Pause {
  let since = Date.now();
  const rest = async () => {
    await new Promise<void>((resume) => setTimeout(resume, 0));
    since = Date.now();
  };
  return () => (Date.now() - since < BUSY_MS ? undefined : rest());
}
