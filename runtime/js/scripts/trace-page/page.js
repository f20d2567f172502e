import * as ort from "onnxruntime-web/wasm";

import { PhotoError, Screener, toDict } from "../../src/index.ts";
import { fromFile, fromUrl } from "../../src/web.ts";

ort.env.wasm.numThreads = 1;
const opening = Screener.open(ort, fromUrl("bundle"));

const results = [];

globalThis.traceChosen = async ({ options, tensors: wantsTensors }) => {
  const screener = await opening;
  try {
    const photo = fromFile(document.querySelector("input").files[0]);
    const { result, tensors } = await screener.trace(photo, options);
    const layouts = {};
    for (const [name, { type, data, dims }] of wantsTensors ? tensors : []) {
      await fetch(`tensors/${name}`, { method: "POST", body: new Blob([data]) });
      layouts[name] = { type, dims };
    }
    results.push(toDict(result));
    const patient = toDict(await screener.judgePatient(results.slice(-2)));
    return { result: toDict(result), patient, tensors: layouts };
  } catch (error) {
    if (error instanceof PhotoError) return { error: error.message };
    throw error;
  }
};
