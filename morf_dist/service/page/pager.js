// The buttons that step through a long list.

import { fromTemplate } from "./dom.js";

export class Pager {
  /** From 0. */
  page = 0;
  #pages = 1;
  #bar = fromTemplate("pager");

  /** Goes into `parent`, and calls `onTurn` when the user asks for another page of `size` items. */
  constructor(parent, size, onTurn) {
    this.size = size;
    const [previous, next] = this.#bar.querySelectorAll("button");
    const number = this.#bar.querySelector("input");
    const turnTo = (page) => {
      this.#show(page);
      onTurn();
    };
    previous.onclick = () => turnTo(this.page - 1);
    next.onclick = () => turnTo(this.page + 1);
    number.onchange = () => turnTo(Math.round(number.value) - 1);
    parent.append(this.#bar);
  }

  get offset() {
    return this.page * this.size;
  }

  /** Takes the list's length. A page that is now past the end gives way to the last. */
  fit(total) {
    this.#pages = Math.max(1, Math.ceil(total / this.size));
    this.#show(this.page);
  }

  /** Fits to a whole list, and gives the present page of it. */
  slice(items) {
    this.fit(items.length);
    return items.slice(this.offset, this.offset + this.size);
  }

  #show(page) {
    this.page = Math.max(0, Math.min(page, this.#pages - 1));
    const [previous, next] = this.#bar.querySelectorAll("button");
    // Not `disabled`, which would lose the keyboard's place.
    previous.ariaDisabled = String(this.page === 0);
    next.ariaDisabled = String(this.page === this.#pages - 1);
    this.#bar.querySelector("input").value = this.page + 1;
    this.#bar.querySelector("span").textContent = `of ${this.#pages.toLocaleString()}`;
    this.#bar.hidden = this.#pages === 1;
  }
}
