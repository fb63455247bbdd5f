// The enrolment form. Photos are sent one at a time, while the user prepares the next ones.

import { offerCard } from "./card.js";
import { $, onFiles, onSubmit, tell } from "./dom.js";
import { enrolPhoto } from "./enrol_photo.js";
import { onChange, refresh } from "./gallery.js";
import { goTo } from "./tabs.js";
import { queue } from "./tasks.js";
import { Upload } from "./upload.js";
import { complain, counted, isolated, spelled } from "./wording.js";

const uploads = new Set();
const inTurn = queue();
// Aborted when the gallery that the waiting photos were meant for is replaced.
let destination = new AbortController();

const atStage = (stage) => [...uploads].filter((upload) => upload.stage === stage);

/** Opens the form with one face of a photo. */
export function enrolFace(file, box) {
  goTo("enrol");
  add([file], box);
}

function add(files, box = null) {
  for (const file of files) {
    const upload = new Upload(file, box, {
      onRetry: () => submit([upload]),
      onDiscard: () => discard(upload),
    });
    uploads.add(upload);
    $("uploads").append(upload.row);
  }
  arrange();
  tell($("enrol-status"), "");
  $("name").focus({ preventScroll: true });
}

function discard(upload) {
  uploads.delete(upload);
  upload.discard();
  arrange();
}

// A lone new photo needs no name field of its own.
function arrange() {
  const several = atStage("new").length > 1;
  $("use-file-names").hidden = !several;
  for (const { nameField, stage } of uploads) {
    nameField.hidden = !several && stage === "new" && !nameField.value;
  }
}

async function submit(batch) {
  const shared = $("name").value;
  const unnamed = batch.filter(({ nameField }) => !spelled(nameField.value));
  if (!batch.length) return tell($("enrol-status"), "Choose a photo first.", "bad");
  if (unnamed.length && !spelled(shared)) {
    $("name").focus();
    return tell($("enrol-status"), "Type a name first.", "bad");
  }
  // The name moves to the photos now, so that the field is free for the next person's.
  for (const { nameField } of unnamed) nameField.value = shared;
  if (unnamed.length) $("name").value = "";
  for (const upload of batch) {
    upload.stage = "sent";
    tell(upload.status, "Waiting…");
  }
  arrange();
  tell($("enrol-status"), "Enrolling…");

  const { signal } = destination;
  const outcomes = await Promise.all(batch.map((upload) => inTurn(() => send(upload, signal))));
  const enrolled = outcomes.filter(Boolean);
  await refresh();
  const failed = batch.filter((upload) => !upload.isDiscarded);
  if (signal.aborted) return tell($("enrol-status"), "The gallery was replaced or lost meanwhile.", "bad");
  tell($("enrol-status"), summary(enrolled, failed.length), failed.length ? "bad" : "good");
  if (enrolled.length) offerCard(enrolled.at(-1).subject);
  else if (!$("name").value && !atStage("new").length) takeBack(failed, unnamed, shared);
}

/** Resolves as `enrolPhoto` does, or to null if the photo is not enrolled. */
async function send(upload, signal) {
  await upload.ready;
  if (upload.isDiscarded) return null;
  const subject = spelled(upload.nameField.value);
  tell(upload.status, "Enrolling…");
  try {
    const outcome = await enrolPhoto(upload, subject, signal);
    discard(upload);
    return outcome;
  } catch (error) {
    upload.stage = "failed";
    complain(upload.status, error);
    return null;
  }
}

// If nothing came of it and the user has not gone on, the form is as they had filled it in.
function takeBack(failed, unnamed, shared) {
  if (failed.some(({ stage }) => stage !== "failed")) return;
  for (const upload of failed) upload.stage = "new";
  for (const { nameField } of unnamed) if (nameField.value === shared) nameField.value = "";
  if (unnamed.length) $("name").value = shared;
  arrange();
}

function summary(enrolled, failures) {
  const added = enrolled.filter((each) => !each.unchanged);
  const names = [...new Set(added.map(({ subject }) => subject))];
  const whom = names.length === 1 ? isolated(names[0]) : counted(names.length, "person", "people");
  const photos = counted(added.length, "photo");
  const areNew = added.some((each) => each.new_people);
  const known = enrolled.length - added.length;
  const sentences = [
    added.length && (areNew ? `Enrolled ${whom} from ${photos}.` : `Added ${photos} of ${whom}.`),
    known && `${counted(known, "photo was", "photos were")} enrolled already.`,
    failures && `${counted(failures, "photo was", "photos were")} not enrolled.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

onFiles($("photos"), add);
onSubmit($("enrol-form"), () => submit(atStage("new")));

$("use-file-names").onclick = () => {
  for (const { file, nameField } of atStage("new")) {
    nameField.value ||= spelled(file.name.replace(/\.[^.]*$/, "").replaceAll("_", " "));
  }
};

onChange((replaced) => {
  if (!atStage("sent").length) tell($("enrol-status"), "");
  if (!replaced) return;
  destination.abort(new Error("not enrolled, since the gallery was replaced or lost"));
  destination = new AbortController();
});
