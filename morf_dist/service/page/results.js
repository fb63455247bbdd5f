// The verdict on each face of a photo or a camera's frame.

import { clearCandidates, showCandidates } from "./candidates.js";
import { $, fromTemplate, markChosen, tell } from "./dom.js";
import { drawFace } from "./pictures.js";
import { attributeLines, complain, counted, figure } from "./wording.js";

const verdict = ({ subject }) => subject ?? "Unknown";

export function clearResults(headline, details = "") {
  say(headline, "", details);
  $("faces").replaceChildren();
  clearCandidates();
}

export function showError(error) {
  if (error.name === "AbortError") return;
  clearResults("");
  complain($("verdict"), error);
}

/** The results for the photo in `view`, with the candidates of whichever face is chosen. */
export function showResults(results, view, remark, onEnrol) {
  const choose = (index) => {
    view.choose(index);
    markChosen($("faces").querySelectorAll("button"), index);
    showCandidates(results[index], results.length > 1 ? `face ${index + 1}` : "this face", onEnrol);
  };
  showVerdicts(results, view, view.media, remark, choose);
  choose(Math.max(0, results.findIndex(({ subject }) => subject !== null)));
}

/** Boxes in `view`, and a row for each face, which is cut from `source`. */
export function showVerdicts(results, view, source, remark, onChoose = null) {
  const named = results.filter(({ subject }) => subject !== null).length;
  const group = results.length > 1;
  const headline = group ? `${counted(results.length, "face")}, ${named} known` : verdict(results[0]);
  say(headline, named ? "good" : "", remark);

  const boxes = results.map((result, index) => ({
    box: result.box,
    label: group ? `${index + 1} ${verdict(result)}` : verdict(result),
    named: result.subject !== null,
  }));
  view.mark(boxes, onChoose);

  const rows = results.map((result, index) => {
    const row = faceRow(result);
    drawFace(row.querySelector("canvas"), source, view.size, result.box);
    row.querySelector(".number").textContent = group ? index + 1 : "";
    Object.assign(row.firstElementChild, { disabled: !onChoose, onclick: () => onChoose(index) });
    return row;
  });
  $("faces").replaceChildren(...rows);
}

function faceRow(result) {
  const row = fromTemplate("face");
  row.classList.toggle("named", result.subject !== null);
  row.querySelector(".name").textContent = verdict(result);
  const score = result.score === null ? [] : [`Score ${figure(result.score)}`];
  row.querySelector(".hint").textContent = [...score, ...attributeLines(result.attributes)].join("\n");
  return row;
}

// A screen reader repeats whatever is written, and the camera writes several times a second.
function say(headline, kind, details) {
  if ($("verdict").textContent !== headline) tell($("verdict"), headline, kind);
  if ($("details").textContent !== details) $("details").textContent = details;
}
