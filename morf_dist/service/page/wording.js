// The service's errors and figures, in the page's words.

import { tell } from "./dom.js";

// The service advises programs and commands. Here is what to do on the page instead.
const ADVICE = [
  [/^(\d+) faces of similar size.*/, "this photo shows $1 faces; choose the one to enrol"],
  [/^it is a video.*/, "this is a video; save a frame of it as a photo, or use the camera"],
  [/^the body is over/, "the file is over"],
  [/^.* has gallery format 1.*/, "this gallery is too old for that; `morf rebuild` on its server renews it"],
  [/^image: /, ""],
  [/[;,] [^;,]*(--[a-z]|\w=true\b)[^;]*/g, ""],
];

export function sentence({ message }) {
  const text = ADVICE.reduce((text, [from, to]) => text.replace(from, to), message);
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

/** Shows an error in `target`, unless it only says that newer work has taken over. */
export function complain(target, error) {
  if (error.name !== "AbortError") tell(target, sentence(error), "bad");
}

export const counted = (count, one, many = `${one}s`) =>
  `${count.toLocaleString()} ${count === 1 ? one : many}`;

export const figure = (score) => score.toFixed(2).replace("-0.00", "0.00");

export const percent = (share) => `${Math.round(100 * share)}%`;

/** A name within a sentence, whose order a right-to-left script must not upset. */
export const isolated = (name) => `\u2068${name}\u2069`;

export const attributeLines = (attributes) =>
  Object.entries(attributes ?? {}).map(([key, value]) => `${isolated(key)}: ${isolated(value)}`);

/** A typed name as the gallery spells it. */
export const spelled = (name) => name.normalize().trim().replace(/\s+/g, " ");
