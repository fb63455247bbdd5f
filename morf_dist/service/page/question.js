// Asking the user before a change that is hard to undo.

import { findPerson } from "./api.js";
import { element, fromTemplate } from "./dom.js";
import { onChange } from "./gallery.js";
import { same } from "./tasks.js";

/** Each open dialog, and the records of the people whom it is about. */
const open = new Map();

/**
 * Resolves to the index of the answer that is chosen, or to null if the user cancels.
 * It is cancelled too if a person that it is `about` changes meanwhile.
 */
export function ask({ title, text, answers, portraits = [], about = [], danger = false }) {
  const dialog = fromTemplate("question");
  const [heading, figures, paragraph, form] = dialog.children;
  heading.textContent = title;
  figures.append(...portraits);
  paragraph.textContent = text;
  const className = danger ? "danger" : "";
  form.prepend(...answers.map((textContent, value) => element("button", { textContent, value, className })));
  document.body.append(dialog);
  dialog.showModal();
  open.set(dialog, about);
  return new Promise((answer) => {
    dialog.onclose = () => {
      open.delete(dialog);
      dialog.remove();
      answer(dialog.returnValue ? Number(dialog.returnValue) : null);
    };
  });
}

/** Whether the user gives the one `answer` to a question. */
export const agrees = async ({ answer, ...question }) =>
  (await ask({ ...question, answers: [answer] })) === 0;

onChange((replaced) =>
  open.forEach(async (about, dialog) => {
    const now = () => Promise.all(about.map(({ subject }) => findPerson(subject).catch(() => null)));
    if (replaced || !same(await now(), about)) dialog.close();
  }),
);
