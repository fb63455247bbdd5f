// Changes to people who are enrolled. Each takes records from GET /person, and resolves to
// whether it was made.

import { call, findPerson } from "./api.js";
import { announce, refresh, state } from "./gallery.js";
import { portrait, storedPhoto } from "./pictures.js";
import { agrees, ask } from "./question.js";
import { counted, isolated, sentence } from "./wording.js";

const portraitOf = ({ subject }) => portrait(storedPhoto(subject), subject);

/** Throws the service's objection. If the name is taken, it offers to merge the two. */
export async function rename(person, to) {
  const query = { subject: person.subject, to };
  if (to === person.subject) throw new Error("that is their name already");
  try {
    return await edit("POST", "rename", { query }, `Renamed to ${isolated(to)}.`);
  } catch (error) {
    const other = error.status === 409 && (await findPerson(to));
    if (!other) throw error;
    const agreed = await agrees({ ...mergeQuestion(person, other), answer: `Merge into ${isolated(to)}` });
    return agreed && merge(person, other);
  }
}

/** Merges two people under whichever name the user keeps. */
export async function mergeEither(...pair) {
  const answers = pair.map(({ subject }) => `Keep ${isolated(subject)}`);
  const kept = await ask({ ...mergeQuestion(...pair), answers });
  return kept !== null && merge(pair[1 - kept], pair[kept]).catch(report);
}

export async function erase(person) {
  const { subject, photos } = person;
  const agreed = await agrees({
    title: "Erase this person?",
    text: `Their name, ${counted(photos.length, "photo")} and attributes leave the gallery for good.`,
    portraits: [portraitOf(person)],
    about: [person],
    answer: "Erase",
    danger: true,
  });
  return agreed && edit("DELETE", "people", { query: { subject } }, "Erased the person.").catch(report);
}

export async function removePhoto(person, photo) {
  const { subject } = person;
  const agreed = await agrees({
    title: "Remove this photo?",
    text: "It leaves the gallery for good. The person's other photos stay.",
    portraits: [portrait(storedPhoto(subject, photo), subject)],
    about: [person],
    answer: "Remove",
    danger: true,
  });
  const query = { subject, photo };
  return agreed && edit("DELETE", "people", { query }, "Removed the photo.").catch(report);
}

/** Throws the service's objection. */
export const setAttributes = ({ subject }, body) =>
  edit("PUT", "attributes", { query: { subject }, body }, "Saved the attributes.");

const mergeQuestion = (...pair) => ({
  title: "Merge these two?",
  text:
    "They become one person, with the photos and attributes of both. Where attributes differ, " +
    "those of the name that is kept remain. This cannot be undone.",
  portraits: pair.map(portraitOf),
  about: pair,
});

function merge({ subject }, { subject: to }) {
  const query = { subject, to, merge: true };
  return edit("POST", "rename", { query }, `Merged into ${isolated(to)}.`);
}

async function edit(method, path, options, announcement) {
  // In a gallery that has just replaced the one on the screen, the name may be somebody else's.
  const { gallery } = state;
  await refresh();
  if (state.gallery !== gallery) return report(new Error("the gallery was replaced, so nothing was changed"));
  await call(method, path, options).finally(refresh);
  announce(announcement);
  return true;
}

function report(error) {
  announce(sentence(error), "bad");
  return false;
}
