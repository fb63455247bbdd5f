// Pictures of uploads, and of the people in the gallery.

import { call, request } from "./api.js";
import { fromTemplate } from "./dom.js";

// The share of a face's width that its cut-out shows on each side of it.
const MARGIN = 0.3;

/** Shows a Blob in an <img>, or nothing. Resolves once it can be drawn from. */
export async function showPicture(image, blob) {
  if (!blob) return image.removeAttribute("src");
  const address = (image.src = URL.createObjectURL(blob));
  await image.decode().catch(() => {}); // It fails if another picture takes its place.
  URL.revokeObjectURL(address);
}

/**
 * A file as the service sees it: a small `blob`, and the `width` and `height` that boxes refer to.
 * Browsers can't show every format, and don't agree on which to turn upright.
 */
export async function preview(file, signal) {
  const response = await request("POST", "preview", { body: file, signal });
  const [width, height] = ["width", "height"].map((side) => +response.headers.get(`image-${side}`));
  const blob = await response.blob();
  signal?.throwIfAborted();
  return { blob, width, height };
}

/** A person's photo as it was enrolled; without `photo`, their first. */
export const storedPhoto = (subject, photo, signal) =>
  call("GET", "photo", { query: { subject, ...(photo && { photo }) }, signal });

/** Shows a promised Blob in an <img>. If none comes, the frame stays empty. */
export function fill(image, promised) {
  Promise.resolve(promised).then((blob) => showPicture(image, blob), () => {});
}

/** A promised Blob with a caption. */
export function portrait(promised, caption = "") {
  const figure = fromTemplate("portrait");
  fill(figure.firstElementChild, promised);
  figure.lastElementChild.textContent = caption;
  return figure;
}

/** Fills a square canvas with the face at `box`, in an <img> or <canvas> of a photo of `size`. */
export function drawFace(canvas, source, size, box) {
  const [left, top, right, bottom] = box ?? [0, 0, size.width, size.height];
  const side = Math.min((1 + 2 * MARGIN) * (right - left), Math.max(size.width, size.height));
  const context = canvas.getContext("2d");
  context.reset();
  context.imageSmoothingQuality = "high";
  context.scale(canvas.width / side, canvas.height / side);
  context.drawImage(source, (side - left - right) / 2, (side - top - bottom) / 2, size.width, size.height);
}
