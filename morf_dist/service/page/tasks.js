// Keeping asynchronous work in order.

/** Work of which only the newest counts. */
export class Latest {
  #controller = new AbortController();

  /** Aborts the work before, and gives the signal for the next. */
  start() {
    this.abort();
    this.#controller = new AbortController();
    return this.#controller.signal;
  }

  abort() {
    this.#controller.abort();
  }
}

/** A function that runs the tasks that it is given one at a time, and resolves as each does. */
export function queue() {
  let last = Promise.resolve();
  return (task) => (last = last.then(task, task));
}

export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

/** Whether two answers of the service say the same. */
export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
