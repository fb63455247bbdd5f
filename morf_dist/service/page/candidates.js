// The people who are most like one face: as enrolled, and relit too if its light is harsh.

import { call } from "./api.js";
import { visitCard } from "./card.js";
import { $, fromTemplate } from "./dom.js";
import { state } from "./gallery.js";
import { portrait, storedPhoto } from "./pictures.js";
import { Latest } from "./tasks.js";
import { figure, percent } from "./wording.js";

// A light is harsh if most of it comes from one direction, well away from the camera's.
const HARSH = { directionality: 0.6, degrees: 30 };

const loading = new Latest();

export function clearCandidates() {
  loading.abort();
  $("candidates").replaceChildren();
  $("comparison").hidden = true;
}

/** `face` says in words which face `result` is of. `onEnrol` gets its box. */
export function showCandidates(result, face, onEnrol) {
  const signal = loading.start();
  $("candidates-title").textContent = `Most like ${face}`;
  $("explanation").textContent = explanation(result);
  $("candidates").replaceChildren(...result.candidates.map((each) => row(each, result, signal)));
  $("enrol-face").hidden = !state.full_token || result.subject !== null;
  $("enrol-face").onclick = () => onEnrol(result.box);
  $("comparison").hidden = false;
}

function row({ subject, score }, result, signal) {
  const row = fromTemplate("candidate");
  const name = row.querySelector(".name");
  row.classList.toggle("named", subject === result.subject);
  Object.assign(name, { textContent: subject, disabled: !state.full_token });
  name.onclick = () => visitCard(subject);
  row.querySelector(".hint").textContent = `Score ${figure(score)}`;
  if (state.full_token) row.firstElementChild.append(...portraits(subject, result, signal));
  return row;
}

function portraits(subject, result, signal) {
  const enrolled = storedPhoto(subject, null, signal);
  if (!isHarsh(result)) return [portrait(enrolled)];
  const query = { subject, azimuth: result.azimuth, elevation: result.elevation, snap: true };
  return [portrait(enrolled, "Enrolled"), portrait(call("GET", "relit", { query, signal }), "Relit")];
}

function isHarsh({ azimuth, elevation, directionality }) {
  const cos = (degrees) => Math.cos((degrees * Math.PI) / 180);
  return directionality >= HARSH.directionality && cos(azimuth) * cos(elevation) <= cos(HARSH.degrees);
}

function explanation(result) {
  const { candidates, threshold, quality, azimuth, elevation } = result;
  if (!candidates.length) return "Nobody is enrolled.";
  const light = `azimuth ${Math.round(azimuth)}°, elevation ${Math.round(elevation)}°`;
  const sentences = [
    threshold !== null && `A name needs a score above ${figure(threshold)}.`,
    quality !== null && `The face's quality is ${percent(quality)}.`,
    isHarsh(result) && `Its light is harsh, from about ${light}.`,
  ];
  return sentences.filter(Boolean).join(" ");
}
