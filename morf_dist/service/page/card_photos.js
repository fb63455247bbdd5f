// The photos on a person's card. The one that is chosen goes under the movable light.

import { $, fromTemplate, markChosen } from "./dom.js";
import { removePhoto } from "./edits.js";
import { putUnderLight } from "./light.js";
import { Pager } from "./pager.js";
import { fill, storedPhoto } from "./pictures.js";
import { Latest } from "./tasks.js";
import { percent } from "./wording.js";

const pager = new Pager($("photos-pager"), 12, draw);
const loading = new Latest();
let person = null;

/** Shows the photos of a record from GET /person, or none. */
export function showPhotos(record, isAnother) {
  person = record;
  if (isAnother) pager.page = 0;
  draw();
}

function draw() {
  const signal = loading.start();
  const photos = pager.slice(person?.photos ?? []);
  const pictures = photos.map(({ id }) => storedPhoto(person.subject, id, signal));
  const choose = (index) => {
    markChosen($("card-photos").querySelectorAll(".choice"), index);
    putUnderLight(person?.subject, pictures[index]);
  };
  const tiles = photos.map((photo, index) => {
    const tile = fromTemplate("stored-photo");
    const [frame, quality, remove] = tile.children;
    const number = pager.offset + index + 1;
    fill(frame.firstElementChild, pictures[index]);
    Object.assign(frame, { ariaLabel: `Relight photo ${number}`, onclick: () => choose(index) });
    quality.textContent = photo.quality === null ? "" : `Quality ${percent(photo.quality)}`;
    remove.ariaLabel = `Remove photo ${number}`;
    // The last photo goes with the person.
    remove.hidden = person.photos.length === 1;
    remove.onclick = () => removePhoto(person, photo.id);
    return tile;
  });
  $("card-photos").replaceChildren(...tiles);
  choose(0);
}
