// Sending one photo to the gallery, and putting the service's doubts about it to the user.

import { call, findPerson } from "./api.js";
import { refresh } from "./gallery.js";
import { portrait, storedPhoto } from "./pictures.js";
import { agrees, ask } from "./question.js";
import { isolated } from "./wording.js";

/** Resolves to the service's counts, with the `subject` that the photo went to in the end. */
export async function enrolPhoto(upload, subject, signal) {
  const query = { subject, ...upload.faceQuery };
  for (;;) {
    await refresh();
    signal.throwIfAborted();
    try {
      // Without the signal: the photo may be enrolled all the same, and the user should know.
      const counts = await call("POST", "people", { query, body: upload.file });
      return { ...counts, subject: query.subject };
    } catch (error) {
      signal.throwIfAborted();
      const amendment = await amend(upload, query.subject, error);
      if (!amendment) throw error;
      Object.assign(query, amendment);
    }
  }
}

/** What the user adds to the query to get past an error; null if they can't or won't. */
function amend(upload, subject, { message, other }) {
  if (other) return settleLookalike(upload, subject, other);
  if (message.includes("allow_conflicts=true")) return settleMismatch(upload, subject);
  return message.includes("restore=true") ? settleRemoval(upload, subject) : null;
}

async function settleLookalike(upload, subject, other) {
  const person = await findPerson(other);
  if (!person) return null;
  const answer = await ask({
    title: "Already enrolled?",
    text: `This face clearly matches ${isolated(other)}. Only a twin or a double should be enrolled apart.`,
    portraits: [portrait(upload.picture(), subject), portrait(storedPhoto(other), other)],
    about: [person],
    answers: [`Enrol as ${isolated(subject)}`, `Add to ${isolated(other)}`],
  });
  // Not the service's words, which would keep the other's name on the page after an erasure.
  if (answer === null) throw new Error("this face matches somebody who is enrolled already");
  return [{ allow_conflicts: true }, { subject: other }][answer];
}

async function settleMismatch(upload, subject) {
  const person = await findPerson(subject);
  if (!person) return null;
  const isSame = await agrees({
    title: "Somebody else?",
    text: `This does not look like ${isolated(subject)}. A namesake needs a name of their own.`,
    portraits: [portrait(upload.picture(), "This photo"), portrait(storedPhoto(subject), subject)],
    about: [person],
    answer: "It is the same person",
    danger: true,
  });
  return isSame ? { allow_conflicts: true } : null;
}

async function settleRemoval(upload, subject) {
  const again = await agrees({
    title: "Enrol again?",
    text: "This person or photo was removed from the gallery earlier.",
    portraits: [portrait(upload.picture(), subject)],
    answer: "Enrol again",
  });
  return again ? { restore: true } : null;
}
