// Which view is shown. It is in the address, so that the browser's Back button works.

import { $ } from "./dom.js";

const links = [...$("tabs").children];
const listeners = [];

export const onView = (listener) => listeners.push(listener);

export function startTabs({ full_token, gallery }) {
  $("tabs").hidden = !full_token;
  const first = full_token && gallery === null ? "enrol" : "identify";
  const follow = () => {
    const linked = full_token && links.some((link) => link.hash === location.hash);
    display(linked ? location.hash.slice(1) : first);
  };
  addEventListener("hashchange", follow);
  follow();
}

export function goTo(view) {
  if (location.hash !== `#${view}`) history.pushState(null, "", `#${view}`);
  display(view);
}

function display(view) {
  for (const link of links) link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  for (const section of $("main").children) {
    section.hidden = !section.dataset.views.split(" ").includes(view);
  }
  for (const listener of listeners) listener(view);
}
