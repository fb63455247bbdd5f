// Following the gallery, which other clients change too, so that the views never show its past.

import { call, restart } from "./api.js";
import { $, tell } from "./dom.js";
import { queue, same, sleep } from "./tasks.js";
import { complain } from "./wording.js";

const POLL_MILLISECONDS = 2000;
const PATIENCE_MILLISECONDS = 10_000;

/** The last answer of GET /state. */
export let state = null;

const listeners = [];
const inTurn = queue();
let missed = false;

/**
 * Calls `listener(replaced)` after every change. If `replaced`, another gallery is served, or none
 * can be reached, and the names that are shown may now mean other people.
 */
export const onChange = (listener) => listeners.push(listener);

/** Resolves once the listeners have heard of every change up to now. */
export const refresh = () => inTurn(poll);

export async function watch(first) {
  state = first;
  document.onvisibilitychange = refresh;
  for (;;) {
    await sleep(POLL_MILLISECONDS);
    await refresh();
  }
}

/** Tells what an edit did. It may hold a name, so it lasts only until the next change. */
export function announce(text, kind = "good") {
  tell($("notice"), text, kind);
  for (const fading of $("notice").getAnimations()) fading.currentTime = 0;
}

async function poll() {
  try {
    const signal = AbortSignal.timeout(PATIENCE_MILLISECONDS);
    update(await call("GET", "state", { signal }));
    tell($("trouble"), "");
    missed = false;
  } catch (error) {
    // One lost request, or a busy moment, says nothing about the gallery.
    if (missed || error.status === 500) {
      update({ ...state, gallery: null, version: null });
      complain($("trouble"), error);
    }
    missed = true;
  }
}

function update(next) {
  if (same(next, state)) return;
  if (next.full_token !== state.full_token) return restart(sessionStorage.token);
  const replaced = state.gallery !== null && next.gallery !== state.gallery;
  state = next;
  tell($("notice"), "");
  for (const listener of listeners) listener(replaced);
}
