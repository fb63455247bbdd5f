// A photo or a video with a box around each face.

import { element, markChosen } from "./dom.js";
import { showPicture } from "./pictures.js";

/** Records with a `box`, from left to right. */
export const leftToRight = (faces) => faces.toSorted((a, b) => a.box?.[0] - b.box?.[0]);

const clamp = (share) => Math.max(0, Math.min(share, 1));

export class PhotoView {
  /** `root` holds an <img> or a <video>, and then an element for the boxes. */
  constructor(root) {
    this.root = root;
    [this.media, this.boxes] = root.children;
  }

  /** Takes the shape of a photo, and shows its `blob`, if any. */
  async show({ width, height, blob }) {
    this.size = { width, height };
    this.root.style.setProperty("--ratio", width / height);
    this.root.hidden = false;
    if (blob) await showPicture(this.media, blob);
  }

  hide() {
    this.root.hidden = true;
    this.media.removeAttribute("src");
    this.mark([]);
  }

  /** Draws `faces`, each with a `box`, a `label` and whether it is `named`. */
  mark(faces, onChoose = null) {
    const boxes = faces.map((face, index) => {
      const box = this.#box(face, onChoose ? "button" : "div");
      box.style.setProperty("--room", `${100 * this.#labelRoom(face, faces)}cqw`);
      if (onChoose) Object.assign(box, { type: "button", onclick: () => onChoose(index) });
      return box;
    });
    this.boxes.replaceChildren(...boxes);
  }

  choose(index) {
    markChosen(this.boxes.children, index);
  }

  /** How wide a face's label may be, as a share of the picture, before it meets another or an edge. */
  #labelRoom({ box }, faces) {
    if (!box) return 1;
    const { width, height } = this.size;
    const middle = ([left, , right]) => (left + right) / 2 / width;
    const isLevel = (other) => other !== box && Math.abs(other[3] - box[3]) < 0.15 * height;
    const neighbours = faces.map((face) => face.box).filter(isLevel);
    const gaps = neighbours.map((other) => Math.abs(middle(other) - middle(box)));
    return Math.min(2 * middle(box), 2 * (1 - middle(box)), ...gaps);
  }

  #box({ box, label, named }, tag) {
    const { width, height } = this.size;
    const [left, top, right, bottom] = box ?? [0, 0, width, height];
    const frame = element(tag, { className: named ? "box named" : "box" });
    const [x, y] = [(at) => clamp(at / width), (at) => clamp(at / height)];
    const shares = { left: x(left), top: y(top), width: x(right) - x(left), height: y(bottom) - y(top) };
    for (const [side, share] of Object.entries(shares)) frame.style[side] = `${100 * share}%`;
    // A label under the picture's edge would be cut off.
    frame.classList.toggle("low", bottom > 0.88 * height);
    frame.append(element("bdi", { textContent: label }));
    return frame;
  }
}
