// Getting a token that the service accepts: from the link, the tab's last page, or the user.

import { call, restart, useToken } from "./api.js";
import { $, onSubmit, tell } from "./dom.js";
import { complain } from "./wording.js";

/** Resolves to the service's state, once a token is accepted. */
export async function signIn() {
  let token = linkedToken() ?? sessionStorage.token;
  sessionStorage.clear();
  addEventListener("hashchange", () => {
    const next = linkedToken();
    if (next) restart(next);
  });
  for (; ; token = null) {
    token ||= await typedToken();
    try {
      const state = await call("GET", "state", { bearer: token });
      useToken(token);
      $("sign-in").remove();
      $("sign-out").hidden = false;
      return state;
    } catch (error) {
      if (error.status === 401) tell($("sign-in-status"), "That token is not valid.", "bad");
      else complain($("sign-in-status"), error);
    }
  }
}

// The fragment is never sent to a server, and here it leaves the address bar too.
function linkedToken() {
  const token = location.hash.match(/^#token=(.+)/)?.[1];
  if (token) history.replaceState(null, "", location.pathname);
  return token;
}

function typedToken() {
  $("sign-in").hidden = false;
  $("token").focus();
  return new Promise((give) => onSubmit($("sign-in"), () => give($("token").value)));
}

$("sign-out").onclick = () => restart();
