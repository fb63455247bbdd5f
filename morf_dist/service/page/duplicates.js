// Reviewing the pairs of names that seem one person.
//
// The comparison is too slow to repeat after each change. Instead, the people of a pair are looked
// up whenever it is drawn, and it is dropped if either has gone or has lost a photo.

import { call, findPerson } from "./api.js";
import { visitCard } from "./card.js";
import { $, fromTemplate, tell } from "./dom.js";
import { mergeEither } from "./edits.js";
import { onChange, refresh, state } from "./gallery.js";
import { Pager } from "./pager.js";
import { portrait, storedPhoto } from "./pictures.js";
import { Latest, same } from "./tasks.js";
import { attributeLines, complain, counted, figure } from "./wording.js";

const INVITATION = "Compares everyone with everyone, to find people who are enrolled under two names.";
const PHOTOS_SHOWN = 3;

const pager = new Pager($("pairs-pager"), 10, draw);
const [comparing, drawing] = [new Latest(), new Latest()];
/** The last comparison: its `pairs` that are left, and the gallery's `version` before it. */
let found = null;

function reset(message) {
  comparing.abort();
  drawing.abort();
  found = null;
  pager.fit(0);
  $("pairs").replaceChildren();
  $("find-duplicates").disabled = false;
  tell($("pairs-status"), message);
}

async function compare() {
  await refresh();
  reset("Comparing… A large gallery takes minutes.");
  $("find-duplicates").disabled = true;
  const [signal, { version }] = [comparing.start(), state];
  try {
    const { pairs } = await call("GET", "duplicates", { signal });
    await refresh();
    signal.throwIfAborted();
    found = { pairs, version };
    draw();
  } catch (error) {
    if (signal.aborted) return;
    complain($("pairs-status"), error);
  }
  $("find-duplicates").disabled = false;
}

async function draw() {
  const signal = drawing.start();
  const pairs = pager.slice(found.pairs);
  try {
    const rows = await Promise.all(pairs.map((pair) => currentRow(pair, signal)));
    signal.throwIfAborted();
    const gone = pairs.filter((_, index) => !rows[index]);
    if (gone.length) return drop(gone);
    const shown = $("pairs").children;
    if (rows.length !== shown.length || rows.some((row, index) => row !== shown[index])) {
      $("pairs").replaceChildren(...rows);
    }
    tell($("pairs-status"), summary());
  } catch (error) {
    if (signal.aborted) return;
    $("pairs").replaceChildren();
    complain($("pairs-status"), error);
  }
}

function drop(pairs) {
  for (const { row } of pairs) row?.remove();
  found.pairs = found.pairs.filter((pair) => !pairs.includes(pair));
  draw();
}

/** The pair's row as the gallery stands, or null if its score no longer holds. */
async function currentRow(pair, signal) {
  const people = await Promise.all([pair.subject, pair.other].map((name) => findPerson(name, signal)));
  if (people.includes(null)) return null;
  const keepsPhotos = (before, side) =>
    before.photos.every(({ id }) => people[side].photos.some((photo) => photo.id === id));
  if (pair.people && !pair.people.every(keepsPhotos)) return null;
  if (!same(people, pair.people)) Object.assign(pair, { people, row: pairRow(pair, people) });
  return pair.row;
}

function pairRow(pair, people) {
  const row = fromTemplate("pair");
  row.prepend(...people.map(side));
  row.querySelector(".score").textContent = `Score ${figure(pair.score)}`;
  row.querySelector(".merge").onclick = () => mergeEither(...people);
  row.querySelector(".skip").onclick = () => drop([pair]);
  return row;
}

function side({ subject, photos, attributes }) {
  const side = fromTemplate("pair-side");
  const [pictures, name, details] = side.children;
  pictures.append(...photos.slice(0, PHOTOS_SHOWN).map(({ id }) => portrait(storedPhoto(subject, id))));
  Object.assign(name, { textContent: subject, onclick: () => visitCard(subject) });
  details.textContent = [counted(photos.length, "photo"), ...attributeLines(attributes)].join("\n");
  return side;
}

function summary() {
  const { pairs, version } = found;
  const left = pairs.length ? `${counted(pairs.length, "pair")} to review, the most alike first.` : "No pairs to review.";
  return version === state.version ? left : `${left} The gallery has changed since it was compared.`;
}

$("find-duplicates").onclick = compare;
onChange((replaced) => (replaced ? reset(INVITATION) : found && draw()));
reset(INVITATION);
