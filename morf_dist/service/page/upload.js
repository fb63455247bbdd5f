// One photo that waits to be enrolled: its row in the list, its name, and the choice of its face.

import { call } from "./api.js";
import { element, fromTemplate, tell } from "./dom.js";
import { state } from "./gallery.js";
import { leftToRight, PhotoView } from "./photo_view.js";
import { drawFace, preview, showPicture } from "./pictures.js";
import { queue } from "./tasks.js";
import { complain } from "./wording.js";

// A large drop would otherwise take up all of the browser's connections.
const inTurn = queue();

const centre = ([left, top, right, bottom]) => [(left + right) / 2, (top + bottom) / 2];

export class Upload {
  row = fromTemplate("upload");
  nameField = this.row.querySelector("input");
  status = this.row.querySelector(".status");
  #thumbnail = this.row.querySelector(".thumbnail");
  #view = new PhotoView(this.row.querySelector(".photo-view"));
  #discarded = new AbortController();
  #size = null;
  #faces = [];
  #chosen = null;

  /** `box` is that of a face that is chosen already, if any. */
  constructor(file, box, { onRetry, onDiscard }) {
    this.file = file;
    this.#chosen = box;
    this.stage = "new";
    this.row.querySelector(".file").textContent = file.name;
    this.nameField.ariaLabel = `Name for ${file.name}`;
    const [retry, discard] = this.row.querySelectorAll("button");
    retry.onclick = onRetry;
    Object.assign(discard, { onclick: onDiscard, ariaLabel: `Leave out ${file.name}` });
    this.nameField.onkeydown = (event) => {
      if (event.key !== "Enter" || event.isComposing || this.stage !== "failed") return;
      event.preventDefault();
      onRetry();
    };
    /** Resolves once the photo is shown with its faces. */
    this.ready = inTurn(() => this.#load(this.#discarded.signal));
  }

  /** "new", "sent" or "failed". */
  get stage() {
    return this.row.dataset.stage;
  }

  set stage(stage) {
    this.row.dataset.stage = stage;
    this.row.querySelector(".retry").hidden = stage !== "failed";
    this.nameField.readOnly = this.#view.root.inert = stage === "sent";
  }

  get isDiscarded() {
    return this.#discarded.signal.aborted;
  }

  /** The part of POST /people's query that picks the face. */
  get faceQuery() {
    return this.#chosen ? { face: centre(this.#chosen).join() } : {};
  }

  discard() {
    this.#discarded.abort();
    this.row.remove();
  }

  /** A Blob of the face that is to be enrolled. */
  picture() {
    const canvas = element("canvas", { width: 320, height: 320 });
    if (this.#size) drawFace(canvas, this.#thumbnail, this.#size, this.#chosen ?? this.#faces[0]?.box);
    return new Promise((give) => canvas.toBlob(give));
  }

  async #load(signal) {
    try {
      const shown = await preview(this.file, signal);
      await showPicture(this.#thumbnail, shown.blob);
      this.#size = { width: shown.width, height: shown.height };
      const query = { align: state.align };
      const { faces } = await call("POST", "describe", { query, body: this.file, signal });
      if (faces[0].error) throw new Error(faces[0].error);
      this.#faces = faces.map(({ box }) => ({ box }));
      if (faces.length > 1) this.#offerFaces(shown);
      else this.#chosen = null;
    } catch (error) {
      complain(this.status, error);
    }
  }

  #offerFaces(shown) {
    const boxes = leftToRight(this.#faces).map(({ box }) => box);
    const choose = (index) => {
      this.#chosen = boxes[index];
      this.#view.choose(index);
      if (this.stage !== "sent") tell(this.status, `Face ${index + 1} of ${boxes.length} is chosen.`);
    };
    this.#view.show(shown);
    this.#view.mark(boxes.map((box, index) => ({ box, label: `Face ${index + 1}` })), choose);
    const given = boxes.findIndex((box) => String(box) === String(this.#chosen));
    if (given >= 0) choose(given);
    else if (this.stage !== "sent") tell(this.status, `${boxes.length} faces. Choose the one to enrol.`);
  }
}
