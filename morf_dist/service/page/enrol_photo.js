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
      const amendment = await amend(upload, query, error);
      if (!amendment) throw new Error("not enrolled");
      Object.assign(query, amendment);
    }
  }
}

/** What the user adds to the query to get past an error; null if they decline. */
async function amend(upload, query, error) {
  if (error.other && !query.allow_conflicts) return settleMatch(upload, query.subject, error.other);
  if (!error.message.includes("restore=true") || query.restore) throw error;
  const again = await agrees({
    title: "Enrol again?",
    text: "This person or photo was removed from the gallery earlier.",
    portraits: [portrait(upload.picture(), query.subject)],
    answer: "Enrol again",
  });
  return again ? { restore: true } : null;
}

async function settleMatch(upload, subject, other) {
  const person = await findPerson(other);
  if (!person) return {}; // They have left the gallery, and the objection with them.
  const answer = await ask({
    title: "Already enrolled?",
    text: `This face clearly matches ${isolated(other)}. Only a twin or a double should be enrolled apart.`,
    portraits: [portrait(upload.picture(), subject), portrait(storedPhoto(other), other)],
    about: [person],
    answers: [`Enrol as ${isolated(subject)}`, `Add to ${isolated(other)}`],
  });
  return answer === null ? null : [{ allow_conflicts: true }, { subject: other }][answer];
}
