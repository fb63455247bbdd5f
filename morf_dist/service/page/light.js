// A face under a light that the user moves.

import { call } from "./api.js";
import { $, tell } from "./dom.js";
import { showPicture } from "./pictures.js";
import { Latest } from "./tasks.js";
import { complain } from "./wording.js";

const STAGE_MARGIN = 0.06;

// Positive azimuth lights the left of the image, and positive elevation the top.
const AXES = [
  { slider: $("azimuth"), edge: "left", extent: "width", pointer: "clientX" },
  { slider: $("elevation"), edge: "top", extent: "height", pointer: "clientY" },
];

const staging = new Latest();
let staged = null;

/** Shows a promised Blob of one of a person's photos; without a `subject`, nothing. */
export function putUnderLight(subject, photo) {
  const signal = staging.start();
  staged = subject ? { subject, photo, signal } : null;
  $("relit").hidden = true;
  showPicture($("relit"), null);
  tell($("light-status"), "");
  moveLight();
}

function moveLight() {
  for (const { slider, edge } of AXES) {
    const share = 0.5 - (0.5 - STAGE_MARGIN) * (slider.value / slider.max);
    $("sun").style[edge] = `${100 * share}%`;
    $(`${slider.id}-value`).textContent = `${slider.value}°`;
  }
  if (staged) follow(staged);
}

// One picture is asked for at a time, and of the moves meanwhile only the last counts.
async function follow(face) {
  face.next = { azimuth: $("azimuth").value, elevation: $("elevation").value };
  if (face.isDrawing) return;
  face.isDrawing = true;
  while (face.next) {
    const light = face.next;
    face.next = null;
    try {
      showPicture($("relit"), await relit(face, light));
      $("relit").alt = `Lit from azimuth ${light.azimuth}, elevation ${light.elevation}`;
      $("relit").hidden = false;
      tell($("light-status"), "");
    } catch (error) {
      complain($("light-status"), error);
    }
  }
  face.isDrawing = false;
}

// The gallery's grey crop stands in for a photo that cannot be relit in its own colour.
async function relit(face, light) {
  const { subject, signal } = face;
  try {
    if (face.photo) return await call("POST", "relit", { query: light, body: await face.photo, signal });
  } catch {
    face.photo = null;
  }
  return call("GET", "relit", { query: { subject, ...light }, signal });
}

function dragLight(event) {
  if (!(event.buttons & 1)) return;
  $("stage").setPointerCapture(event.pointerId);
  const stage = $("stage").getBoundingClientRect();
  for (const { slider, edge, extent, pointer } of AXES) {
    const share = (event[pointer] - stage[edge]) / stage[extent];
    slider.value = (slider.max * (0.5 - share)) / (0.5 - STAGE_MARGIN);
  }
  moveLight();
}

$("stage").onpointerdown = $("stage").onpointermove = dragLight;
$("azimuth").oninput = $("elevation").oninput = moveLight;
