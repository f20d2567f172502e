/** The live camera: it shows the viewfinder's advice, until the operator takes the best frame or gives up. */

import { type Remote, transfer } from "comlink";
import type { Guidance } from "edgeretina";

import { find } from "./dom.js";
import type { Service } from "./worker.js";

const CONSTRAINTS = { video: { facingMode: "environment", width: { ideal: 1920 }, height: { ideal: 1080 } } };
const dialog = find<HTMLDialogElement>("#camera");
const video = find<HTMLVideoElement>("#camera video");
const shutter = find<HTMLButtonElement>("#shutter");
const thumbnail = find<HTMLCanvasElement>("#best canvas").getContext("2d")!;

/** True if the operator takes the best frame, which the worker then holds. The camera is off when it returns. */
export async function aimCamera(
  service: Remote<Service>,
  heading: string,
  inverted: boolean,
): Promise<boolean> {
  await service.resetViewfinder();
  find("#camera h2").textContent = heading;
  show({ ready: false, advice: "Starting the camera…", aim: null });
  showBest(null, false);
  dialog.returnValue = "";
  for (const picture of [video, thumbnail.canvas]) picture.classList.toggle("inverted", inverted);
  dialog.showModal();
  const closed = new Promise<undefined>((resolve) =>
    dialog.addEventListener("close", () => resolve(undefined), { once: true }),
  );
  const opening = openCamera();
  try {
    const stream = await Promise.race([opening, closed]);
    if (stream) await guide(service, stream, inverted, closed);
    return dialog.returnValue === "take";
  } finally {
    dialog.close();
    video.srcObject = null;
    showBest(null, false);
    if (dialog.returnValue !== "take") void service.resetViewfinder();
    // Also a camera that opens only after the operator has given up.
    opening.then(
      (stream) => stream.getTracks().forEach((track) => track.stop()),
      () => undefined,
    );
  }
}

async function openCamera(): Promise<MediaStream> {
  try {
    return await navigator.mediaDevices.getUserMedia(CONSTRAINTS);
  } catch (error) {
    const { name, message } = error as Error;
    throw name === "NotAllowedError" ? error : cameraError(`${name}: ${message}`);
  }
}

const cameraError = (message: string) => Object.assign(new Error(message), { name: "CameraError" });

/** One frame at a time, so a slow device skips frames and its advice is never stale. */
async function guide(
  service: Remote<Service>,
  stream: MediaStream,
  inverted: boolean,
  closed: Promise<undefined>,
): Promise<void> {
  video.srcObject = stream;
  const lost = new Promise<never>((_, reject) =>
    stream.getVideoTracks()[0]!.addEventListener("ended", () => reject(cameraError("The video ended."))),
  );
  await Promise.race([video.play(), closed, lost]); // `autoplay` alone may leave it paused
  while (dialog.open) {
    await Promise.race([new Promise((resolve) => video.requestVideoFrameCallback(resolve)), closed, lost]);
    if (!dialog.open) return;

    const frame = new VideoFrame(video);
    const { guidance, best } = await service.guide(transfer(frame, [frame]), inverted);
    show(guidance);
    if (best) showBest(best, guidance.ready);
  }
}

function show({ ready, advice, aim }: Pick<Guidance, "ready" | "advice" | "aim">): void {
  dialog.classList.toggle("ready", ready);
  // Or a screen reader would say it again for every frame.
  if (find("#guidance").textContent !== advice) find("#guidance").textContent = advice;
  find("#aim").hidden = !aim;
  if (aim)
    find("#aim").style.rotate = `${Math.atan2(aim[1] * video.videoHeight, aim[0] * video.videoWidth)}rad`;
}

function showBest(frame: ImageData | null, isGood: boolean): void {
  thumbnail.reset();
  if (frame) {
    Object.assign(thumbnail.canvas, { width: frame.width, height: frame.height });
    thumbnail.putImageData(frame, 0, 0);
  }
  shutter.disabled = !frame;
  shutter.classList.toggle("primary", isGood);
  find("#best span").textContent = !frame
    ? "No frame yet"
    : `Best frame so far: ${isGood ? "good" : "not good enough yet"}`;
}

// The camera must not stay on in a pocket, nor keep its frame for whoever is next in the chair.
document.addEventListener("visibilitychange", () => document.hidden && video.srcObject && dialog.close());
