// The list of names, a page at a time.

import { call } from "./api.js";
import { onCard, shownPerson, visitCard } from "./card.js";
import { $, element, markChosen, tell } from "./dom.js";
import { onChange } from "./gallery.js";
import { Pager } from "./pager.js";
import { onView } from "./tabs.js";
import { Latest, same } from "./tasks.js";
import { complain } from "./wording.js";

const pager = new Pager($("names-pager"), 20, load);
const loading = new Latest();
let names = [];
let isShown = false;

// The service reads all names anew after each change, so it is asked only while they are in view.
async function load() {
  const signal = loading.start();
  if (!isShown) return show([], null);
  const query = { containing: $("filter").value, offset: pager.offset, limit: pager.size };
  try {
    const { people, total } = await call("GET", "people", { query, signal });
    pager.fit(total);
    if (pager.offset !== query.offset) return load();
    show(people, total);
    const nobody = query.containing ? "No name contains that." : "Nobody is enrolled yet.";
    tell($("names-status"), total ? "" : nobody);
  } catch (error) {
    if (signal.aborted) return;
    show([], null);
    complain($("names-status"), error);
  }
}

function show(people, total) {
  $("count").textContent = total?.toLocaleString() ?? "";
  if (same(people, names)) return;
  names = people;
  $("names").replaceChildren(...names.map(row));
  $("names").scrollTop = 0;
  markOpen();
}

function row(name) {
  const item = element("li");
  const onclick = () => visitCard(name);
  item.append(element("button", { className: "choice", dir: "auto", textContent: name, onclick }));
  return item;
}

function markOpen() {
  markChosen($("names").querySelectorAll("button"), names.indexOf(shownPerson?.subject));
}

$("filter").oninput = () => {
  pager.page = 0;
  load();
};
onCard(markOpen);
onView((view) => {
  isShown = view === "people";
  load();
});
onChange((replaced) => {
  if (replaced) show([], null);
  load();
});
