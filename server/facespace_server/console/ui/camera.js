/** The webcam. It is shown as a mirror would show it; what it sends is the right way round. */

import { h } from "../core/dom.js";
import { stage } from "./picture.js";

/** @import { Mark } from "./picture.js" */
/** @typedef {Awaited<ReturnType<typeof openCamera>>} Camera */

export const WEBCAM_PHOTO = "Webcam photo"; // The name of each file that it makes.

/** @type {Record<string, string>} */
const PROBLEMS = {
  NotAllowedError:
    "The browser has blocked the camera. Allow it beside the address, and try again.",
  NotFoundError: "No camera was found on this device.",
  NotReadableError: "The camera cannot be started. Another program may be using it.",
};

/** @param {AbortSignal} signal Turns the camera off. */
export async function openCamera(signal) {
  const stream = await cameraStream();
  const [track] = stream.getVideoTracks();
  if (signal.aborted) track.stop();
  signal.throwIfAborted();
  signal.addEventListener("abort", () => track.stop());

  const video = h("video", { autoplay: true, playsinline: true, "aria-label": "The webcam" });
  video.muted = true;
  video.srcObject = stream;
  await video.play();
  const view = stage(video);
  // It changes when a phone is turned.
  const size = () => ({ width: video.videoWidth, height: video.videoHeight });
  video.addEventListener("resize", () => view.draw(size(), []));
  view.draw(size(), []);

  return {
    element: view.element,

    /** @param {Mark[]} marks */
    draw(marks) {
      const mirrored = marks.map(({ box, ...rest }) => ({
        ...rest,
        box: { ...box, x: video.videoWidth - box.x - box.width },
      }));
      view.draw(size(), mirrored);
    },

    /** What it sees now, as a picture and as a file. */
    async capture() {
      if (track.readyState === "ended") throw new Error("The camera was turned off or unplugged.");
      const canvas = h("canvas", size());
      canvas.getContext("2d", { willReadFrequently: true })?.drawImage(video, 0, 0);
      const jpeg = await new Promise((done) => canvas.toBlob(done, "image/jpeg", 0.9));
      return { canvas, file: new File([jpeg], WEBCAM_PHOTO, { type: jpeg.type }) };
    },
  };
}

async function cameraStream() {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers allow a camera only over HTTPS, or on the server's own machine.");
  }
  try {
    const video = { width: { ideal: 1280 }, height: { ideal: 720 }, facingMode: "user" };
    return await navigator.mediaDevices.getUserMedia({ video });
  } catch (error) {
    throw new Error(PROBLEMS[/** @type {Error} */ (error).name] ?? PROBLEMS.NotReadableError);
  }
}
