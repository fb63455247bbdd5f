// Requests to the service. A page load has one token: any other takes a fresh page, so that
// nothing that was shown or asked for with the last one can remain.

const UNREADABLE = "this cannot be read; if it is a folder, drop the photos that are in it";

let token = null;

export function useToken(accepted) {
  token = sessionStorage.token = accepted;
}

/** Reloads the page, which then signs in with `next`, or asks for a token. */
export function restart(next = "") {
  sessionStorage.token = next;
  document.body.hidden = true;
  location.reload();
}

/**
 * The service's response. An error has the `status` and the fields of the service's answer.
 * `bearer` is a token to try out.
 */
export async function request(method, path, { query, body, signal, bearer = token } = {}) {
  // A header can't hold other characters, and neither can a valid token.
  const headers = { Authorization: `Bearer ${bearer.trim().replace(/[^!-~]/g, "?")}` };
  if (body && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const address = `${path}?${new URLSearchParams(query)}`;
  const response = await fetch(address, { method, headers, body, signal }).catch(async (error) => {
    if (error.name === "AbortError") throw error;
    throw new Error((await isUnreadable(body)) ? UNREADABLE : "the service does not answer");
  });
  if (response.ok) return response;
  if (response.status === 401 && token) restart(token);
  const answer = await response.json().catch(() => ({}));
  const error = new Error(answer.error ?? `the service answered with status ${response.status}`);
  signal?.throwIfAborted();
  throw Object.assign(error, answer, { status: response.status });
}

// The browser reports a file that it cannot read as a failure of the network.
const isUnreadable = (body) =>
  body instanceof Blob && body.stream().getReader().read().then(() => false, () => true);

/** The service's answer: a Blob if it is a picture. Nothing comes once `signal` is aborted. */
export async function call(method, path, options = {}) {
  const response = await request(method, path, options);
  const isPicture = response.headers.get("content-type").startsWith("image/");
  const answer = await (isPicture ? response.blob() : response.json());
  options.signal?.throwIfAborted();
  return answer;
}

/** A person's record, or null if nobody has that name now. */
export async function findPerson(subject, signal) {
  try {
    const person = await call("GET", "person", { query: { subject }, signal });
    return person.subject === subject ? person : null;
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}
