// Identifying the faces in a photo. A change to the gallery clears the results, and the search is
// repeated as soon as they are in view.

import { call } from "./api.js";
import { $, onFiles } from "./dom.js";
import { enrolFace } from "./enrol.js";
import { onChange, refresh } from "./gallery.js";
import { leftToRight, PhotoView } from "./photo_view.js";
import { preview } from "./pictures.js";
import { clearResults, showError, showResults } from "./results.js";
import { onView } from "./tabs.js";
import { Latest } from "./tasks.js";
import { counted } from "./wording.js";

const view = new PhotoView($("probe-view"));
const [loading, searching] = [new Latest(), new Latest()];
const listeners = [];
let probe = null;
let isShown = false;

export const onPhoto = (listener) => listeners.push(listener);

/** The results for every face in an image, from left to right. */
export async function identifyAll(body, query, signal) {
  const { results } = await call("POST", "identify", {
    query: { ...query, all_faces: true },
    body,
    signal,
  });
  if (results[0].error) throw new Error(results[0].error);
  return leftToRight(results);
}

export function forgetPhoto() {
  loading.abort();
  searching.abort();
  probe = null;
  view.hide();
  clearResults("Who is it?", "Each face gets a name or “Unknown”, whatever the light.");
}

export async function identifyPhoto(file, remark = "") {
  for (const listener of listeners) listener();
  forgetPhoto();
  clearResults("Searching…");
  const signal = loading.start();
  try {
    await view.show(await preview(file, signal));
    signal.throwIfAborted();
    probe = { file, remark };
    search();
  } catch (error) {
    showError(error);
  }
}

async function search() {
  const signal = searching.start();
  const { file, remark } = probe;
  view.mark([]);
  clearResults("Searching…");
  probe.isDue = !isShown;
  if (probe.isDue) return;
  try {
    const results = await identifyAll(file, {}, signal);
    // If the gallery has changed while the answer was on its way, this starts a new search.
    await refresh();
    signal.throwIfAborted();
    showResults(results, view, remark, (box) => enrolFace(file, box));
  } catch (error) {
    showError(error);
  }
}

onFiles($("probe"), ([file, ...others]) => {
  const left = `${counted(others.length, "other was", "others were")} left out`;
  identifyPhoto(file, others.length ? `One photo is searched at a time, so ${left}.` : "");
});
onChange(() => probe && search());
onView((shown) => {
  isShown = shown === "identify";
  if (isShown && probe?.isDue) search();
});
forgetPhoto();
