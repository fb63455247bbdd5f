// One person's card, which follows the gallery.

import { call, findPerson } from "./api.js";
import { isEdited, showAttributes } from "./attributes.js";
import { showPhotos } from "./card_photos.js";
import { $, onSubmit, tell } from "./dom.js";
import { erase, rename } from "./edits.js";
import { onChange } from "./gallery.js";
import { goTo } from "./tabs.js";
import { Latest, same } from "./tasks.js";
import { complain, spelled } from "./wording.js";

const INVITATION = "Enrol someone, or choose a name, to see their card.";
const SUGGESTIONS = 8;

/** The record from GET /person that is shown, or null. */
export let shownPerson = null;

const [loading, suggesting] = [new Latest(), new Latest()];
const listeners = [];
let wanted = null;

export const onCard = (listener) => listeners.push(listener);

async function openCard(subject) {
  const signal = loading.start();
  wanted = subject;
  try {
    const person = await findPerson(subject, signal);
    if (person) show(person);
    else close("That person is no longer in the gallery, or has another name now.");
  } catch (error) {
    if (signal.aborted) return;
    show(null);
    complain($("card-empty"), error);
  }
}

/** Opens a card, unless the user is typing on the one that is open. */
export function offerCard(subject) {
  if (!isEdited && !$("new-name").value) openCard(subject);
}

/** Opens a card, and takes the user to it. */
export async function visitCard(subject) {
  goTo("people");
  await openCard(subject);
  // Where the card is under the list, and not beside it.
  if ($("card").offsetTop > $("main").offsetTop) $("card").scrollIntoView();
  $("card-name").focus({ preventScroll: true });
}

function close(message = INVITATION) {
  loading.abort();
  wanted = null;
  show(null);
  tell($("card-empty"), message);
}

function show(person) {
  if (same(person, shownPerson)) return;
  const isAnother = person?.subject !== shownPerson?.subject;
  shownPerson = person;
  $("card-body").hidden = !person;
  $("card-empty").hidden = Boolean(person);
  $("card-name").textContent = person?.subject ?? "";
  if (isAnother) $("new-name").value = "";
  tell($("rename-status"), "");
  showPhotos(person, isAnother);
  showAttributes(person, isAnother);
  for (const listener of listeners) listener();
}

function suggest(names) {
  $("known-names").replaceChildren(...names.map((name) => new Option(name)));
}

$("new-name").oninput = async () => {
  const query = { containing: $("new-name").value, limit: SUGGESTIONS };
  const asking = call("GET", "people", { query, signal: suggesting.start() });
  const { people } = await asking.catch(() => ({ people: [] }));
  suggest(people.filter((name) => name !== wanted));
};

onSubmit($("rename-form"), async () => {
  const [person, name] = [shownPerson, spelled($("new-name").value)];
  try {
    const isDone = await rename(person, name);
    if (isDone && [person.subject, null].includes(wanted)) openCard(name);
  } catch (error) {
    complain($("rename-status"), error);
  }
});

$("erase").onclick = async () => {
  const { subject } = shownPerson;
  if ((await erase(shownPerson)) && [subject, null].includes(wanted)) close();
};

onChange((replaced) => {
  suggesting.abort();
  suggest([]);
  if (replaced) close();
  else if (wanted !== null) openCard(wanted);
});
close();
