/** What went wrong and what to do next, for a nurse. The error's own message is for whoever supports the app. */

/** Matched against the error's name and message. The first that fits is used. */
const PROBLEMS: [RegExp, string][] = [
  [
    /^PhotoError: .* is cut off, damaged/s,
    "This file is damaged, or is not a photo that this app can open. Take the photo again, or choose a JPEG.",
  ],
  [
    /^PhotoError: .* ends in flat grey/s,
    "Part of this photo is missing. Take it again, or copy it from the camera again.",
  ],
  [
    /^PhotoError: .* pixels, over the limit/s,
    "This photo is too large. Set the camera to a smaller size, and take it again.",
  ],
  [
    /^PhotoError: .* (is grey|has no red|is blue)/s,
    "This is not a natural-colour photo. Set the camera to colour, and take it again.",
  ],
  [/^PhotoError/, "This picture cannot be screened. Take one colour photo of one eye."],
  [/^DownloadError/, "The app did not download completely. Check the internet connection, and try again."],
  [
    /^BundleError: The bundle has no viewfinder/,
    "This app has no live camera. Take or choose a photo instead.",
  ],
  [
    /^BundleError/,
    "The app's files are damaged. Connect to the internet, and try again. Your patients are kept.",
  ],
  [
    /^BackendError: This device does not give/,
    "This device failed the app's check, so its results could be wrong. Use another device.",
  ],
  [/^QuotaExceededError/, "This device is full, so nothing was saved. Free some space, and try again."],
  [
    /^NotAllowedError/,
    "The camera is not allowed. Allow it in the browser's settings for this site, or choose a photo.",
  ],
  [
    /^CameraError/,
    "The camera is missing, or another app is using it. Check it and try again, or choose a photo.",
  ],
];

export function adviceFor({ name, message }: Error): string {
  const [, advice] = PROBLEMS.find(([pattern]) => pattern.test(`${name}: ${message}`)) ?? [];
  return advice ?? "Something went wrong. Try again; if that does not help, close the app and open it again.";
}
