// Identifying live from the browser's camera, one frame at a time.

import { $ } from "./dom.js";
import { onChange } from "./gallery.js";
import { forgetPhoto, identifyAll, identifyPhoto, onPhoto } from "./identify.js";
import { PhotoView } from "./photo_view.js";
import { clearResults, showError, showVerdicts } from "./results.js";
import { onView } from "./tabs.js";
import { Latest, sleep } from "./tasks.js";

const LONGEST_SIDE = 960;
const MILLISECONDS_A_FRAME = 250;
// A stranger has a new chance of a name in every frame, so each gets a tenth of a photo's rate.
const SEARCH = { top_k: 1, fpir: 0.001 };
const LIVE = "Live, where a name needs a higher score. Take a photo for a closer look.";
const FAILURES = {
  NotAllowedError: "the camera is blocked; allow it in the browser's settings for this site",
  NotFoundError: "this device has no camera",
  NotReadableError: "the camera cannot be read; another program may be using it",
};

const view = new PhotoView($("camera-view"));
const video = view.media;
const [running, searching] = [new Latest(), new Latest()];
let isOn = false;

async function start(deviceId) {
  stop();
  forgetPhoto();
  clearResults("Starting the camera…");
  showOn(true);
  const signal = running.start();
  try {
    await open(deviceId, signal);
  } catch (error) {
    if (signal.aborted) return;
    stop();
    return showError(new Error(FAILURES[error.name] ?? error.message));
  }
  while (!signal.aborted) {
    await Promise.all([document.hidden || identifyFrame(), sleep(MILLISECONDS_A_FRAME)]);
  }
}

async function open(deviceId, signal) {
  if (!isSecureContext) throw new Error("browsers lend a camera only to pages on HTTPS or localhost");
  const wanted = { width: 1280, ...(deviceId && { deviceId: { exact: deviceId } }) };
  const stream = await navigator.mediaDevices.getUserMedia({ video: wanted });
  const [track] = stream.getTracks();
  // The user may have left while the browser was asking for permission.
  if (signal.aborted) return track.stop();
  signal.onabort = () => track.stop();
  track.onended = () => {
    stop();
    showError(new Error("the camera was disconnected"));
  };
  video.srcObject = stream;
  await video.play();

  const devices = await navigator.mediaDevices.enumerateDevices();
  signal.throwIfAborted();
  const ids = devices.filter(({ kind }) => kind === "videoinput").map((device) => device.deviceId);
  const next = ids[(ids.indexOf(track.getSettings().deviceId) + 1) % ids.length];
  Object.assign($("switch-camera"), { hidden: ids.length < 2, onclick: () => start(next) });
  $("take-frame").hidden = false;
}

function stop() {
  if (!isOn) return;
  running.abort();
  searching.abort();
  video.srcObject = null;
  view.hide();
  showOn(false);
  forgetPhoto();
}

function showOn(on) {
  isOn = on;
  $("toggle-camera").textContent = on ? "Stop" : "Camera";
  $("switch-camera").hidden = $("take-frame").hidden = true;
}

async function identifyFrame() {
  const signal = searching.start();
  try {
    const frame = capture(LONGEST_SIDE);
    view.show(frame);
    const results = await identifyAll(await jpeg(frame), SEARCH, signal);
    showVerdicts(results, view, frame, LIVE);
  } catch (error) {
    if (signal.aborted) return;
    view.mark([]);
    if (error.message === "no face found") clearResults("Nobody in view");
    else showError(error);
  }
}

function capture(longestSide = Infinity) {
  const zoom = Math.min(1, longestSide / Math.max(video.videoWidth, video.videoHeight));
  const frame = new OffscreenCanvas(video.videoWidth * zoom, video.videoHeight * zoom);
  frame.getContext("2d").drawImage(video, 0, 0, frame.width, frame.height);
  return frame;
}

const jpeg = (frame) => frame.convertToBlob({ type: "image/jpeg", quality: 0.92 });

$("toggle-camera").onclick = () => (isOn ? stop() : start());
$("take-frame").onclick = async () => {
  identifyPhoto(new File([await jpeg(capture())], "From the camera"));
};
onPhoto(stop);
onView((shown) => shown === "identify" || stop());
onChange(() => {
  if (!isOn) return;
  searching.abort();
  view.mark([]);
  clearResults("Searching…");
});
