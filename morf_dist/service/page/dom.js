// Small helpers for the document. Names only ever reach it as text, never as markup: the content
// security policy holds to that.

export const $ = (id) => document.getElementById(id);

export const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);

export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** Puts a message in an element. `kind` is "good", "bad" or nothing. */
export function tell(target, text, kind = "") {
  target.textContent = text;
  target.dataset.kind = kind;
}

/** Marks one of a list of buttons as chosen, or none if `index` is out of range. */
export function markChosen(buttons, index) {
  [...buttons].forEach((button, at) => (button.ariaPressed = String(at === index)));
}

/** Handles a form's submission, in place of the browser. */
export function onSubmit(form, handle) {
  form.onsubmit = (event) => {
    event.preventDefault();
    handle();
  };
}

/** Passes on the files that are chosen in `input`, or dropped anywhere on its card. */
export function onFiles(input, take) {
  const card = input.closest(".card");
  const give = (files) => files.length && take([...files]);
  input.onchange = () => {
    give(input.files);
    input.value = "";
  };
  card.ondragover = () => card.classList.add("over");
  card.ondragleave = () => card.classList.remove("over");
  card.ondrop = (event) => {
    card.classList.remove("over");
    give(event.dataTransfer.files);
  };
}

// A dropped photo would otherwise replace the page.
window.ondragover = window.ondrop = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
