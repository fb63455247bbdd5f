// The editor of a person's attributes.

import { $, fromTemplate, onSubmit, tell } from "./dom.js";
import { setAttributes } from "./edits.js";
import { complain } from "./wording.js";

let person = null;
/** Whether there are edits that are not saved yet. */
export let isEdited = false;

/** Shows those of a record from GET /person, or none. Unsaved edits of the same person's stay. */
export function showAttributes(record, isAnother) {
  person = record;
  if (isAnother || !isEdited) revert();
}

function revert() {
  $("attributes").replaceChildren(...Object.entries(person?.attributes ?? {}).map(row));
  markEdited(false);
}

function row([key, value]) {
  const row = fromTemplate("attribute");
  const [keyField, valueField, remove] = row.children;
  [keyField.value, valueField.value] = [key, value];
  remove.onclick = () => {
    row.remove();
    markEdited(true);
    $("save-attributes").focus();
  };
  return row;
}

function markEdited(edited) {
  isEdited = edited;
  $("save-attributes").hidden = $("revert-attributes").hidden = !edited;
  tell($("attributes-status"), "");
}

function typed() {
  const attributes = new Map();
  for (const { children } of $("attributes").children) {
    const key = children[0].value.trim();
    if (attributes.has(key)) throw new Error(`there are two attributes called “${key}”`);
    attributes.set(key, children[1].value.trim());
  }
  return Object.fromEntries(attributes);
}

$("attributes").oninput = () => markEdited(true);
$("revert-attributes").onclick = revert;
$("add-attribute").onclick = () => {
  $("attributes").append(row(["", ""]));
  $("attributes").lastElementChild.firstElementChild.focus();
  markEdited(true);
};

onSubmit($("attributes-form"), async () => {
  try {
    const attributes = typed();
    markEdited(false);
    await setAttributes(person, attributes);
  } catch (error) {
    markEdited(true);
    complain($("attributes-status"), error);
  }
});
