// Names only ever reach the page through textContent; the content security policy holds to that.

const $ = (id) => document.getElementById(id);
const LISTED = 100;
const STAGE_PIXELS = 480;
const STAGE_MARGIN = 0.06;

let mayManage = false;

// Requests

async function call(method, path, query = {}, body = undefined) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, {
    method,
    body,
    headers: { Authorization: `Bearer ${encodeToken(sessionStorage.token)}` },
  }).catch(() => {
    throw new Error("the service does not answer");
  });
  if (response.ok) {
    return response.headers.get("content-type") === "image/png" ? response.blob() : response.json();
  }
  if (response.status === 401) askForToken("That token is not valid.");
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), { status: response.status });
}

// A header can't hold other characters, and neither can a valid token.
const encodeToken = (token = "") => token.trim().replace(/[^!-~]/g, "?");

// Runs `task` one at a time, and of the calls that come meanwhile only the last.
function latest(task) {
  let running = false;
  let next = null;
  return async (...args) => {
    next = args;
    if (running) return;
    running = true;
    while (next) {
      const now = next;
      next = null;
      await task(...now);
    }
    running = false;
  };
}

// Parts of the page

function tell(id, text, kind = "") {
  $(id).textContent = text;
  $(id).className = kind;
}

function complain(id, { message }) {
  tell(id, `${message.charAt(0).toUpperCase()}${message.slice(1)}.`, "bad");
}

function showPicture(image, blob) {
  URL.revokeObjectURL(image.src);
  image.hidden = !blob;
  // Browsers can't show every format that the service reads.
  image.onerror = () => (image.hidden = true);
  if (blob) image.src = URL.createObjectURL(blob);
  else image.removeAttribute("src");
}

function fromTemplate(id) {
  return $(id).content.firstElementChild.cloneNode(true);
}

// Returns a function that empties the zone again.
function dropZone(id, onFile) {
  const [input, prompt] = [$(id), $(`${id}-prompt`)];
  const [zone, invitation] = [input.parentElement, prompt.textContent];
  const show = (file) => {
    showPicture($(`${id}-preview`), file);
    prompt.textContent = file?.name ?? invitation;
  };
  const take = (file) => {
    zone.classList.remove("over");
    if (!file) return;
    show(file);
    onFile(file);
    input.value = "";
  };
  input.onchange = () => take(input.files[0]);
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => take(event.dataTransfer.files[0]);
  return () => show(null);
}

// A photo dropped beside its zone would otherwise replace the page.
window.ondragover = window.ondrop = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};

// Signing in

function askForToken(reason = "") {
  sessionStorage.removeItem("token");
  $("main").hidden = $("sign-out").hidden = true;
  $("sign-in").hidden = false;
  tell("sign-in-status", reason, "bad");
  $("token").focus();
}

async function signIn(token) {
  sessionStorage.token = token;
  try {
    await call("GET", "people", { limit: 0 });
    mayManage = true;
  } catch (error) {
    mayManage = false;
    if (error.status === 401) return;
    if (error.status !== 403) return askForToken(`Cannot sign in: ${error.message}.`);
  }
  $("token").value = "";
  $("sign-in").hidden = true;
  $("main").hidden = $("sign-out").hidden = false;
  $("enrolling").hidden = $("lighting").hidden = !mayManage;
  if (mayManage) listPeople();
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn($("token").value);
};

$("sign-out").onclick = () => {
  sessionStorage.clear();
  location.reload();
};

// Enrolling and removing

let photo = null;
let enrolling = false;

const clearPhoto = dropZone("photo", (file) => {
  photo = file;
  tell("enrol-status", "");
  $("name").focus();
});

async function enrol(subject, file) {
  try {
    return await call("POST", "people", { subject }, file);
  } catch (error) {
    const removed = error.status === 422 && error.message.endsWith("restore=true to undo that");
    if (!removed) throw error;
    if (!confirm("This person or photo was removed from the gallery. Enrol them again?")) {
      throw new Error("not enrolled");
    }
    return call("POST", "people", { subject, restore: true }, file);
  }
}

$("enrol").onsubmit = async (event) => {
  event.preventDefault();
  if (enrolling) return;
  if (!photo) return tell("enrol-status", "Choose a photo first.", "bad");
  const [name, file] = [$("name").value.normalize().trim().replace(/\s+/g, " "), photo];
  enrolling = true;
  tell("enrol-status", "Enrolling…");
  try {
    const done = await enrol(name, file);
    const what = done.new_people ? "Enrolled" : done.added ? "Added a photo of" : "Already had this photo of";
    tell("enrol-status", `${what} ${name}.`, "good");
    $("name").value = "";
    if (photo === file) {
      photo = null;
      clearPhoto();
    }
    putOnStage(name, await shrunk(file));
    listPeople();
  } catch (error) {
    complain("enrol-status", error);
  }
  enrolling = false;
};

async function remove(subject) {
  if (!confirm(`Erase ${subject} and all their photos from the gallery?`)) return;
  try {
    await call("DELETE", "people", { subject });
    tell("enrol-status", `Erased ${subject}.`, "good");
    if (staged?.name === subject) putOnStage(null);
    showResult("", "", "");
    $("filter").focus();
  } catch (error) {
    complain("enrol-status", error);
  }
  listPeople();
}

const listPeople = latest(async () => {
  try {
    const query = { containing: $("filter").value, limit: LISTED };
    const { people, total } = await call("GET", "people", query);
    const part = total > people.length ? `${people.length} of ` : "";
    $("count").textContent = part + total.toLocaleString();
    $("people").replaceChildren(...people.map(personRow));
    markStaged();
  } catch (error) {
    complain("enrol-status", error);
  }
});

function personRow(name) {
  const row = fromTemplate("person");
  const [show, erase] = row.children;
  show.textContent = name;
  show.onclick = () => putOnStage(name);
  erase.ariaLabel = `Remove ${name}`;
  erase.onclick = () => remove(name);
  return row;
}

$("filter").oninput = () => listPeople();

// The light

let staged = null;

// The photo just enrolled is relit in its own colour. Without it, the gallery's grey crop is.
function putOnStage(name, picture = null) {
  staged = name === null ? null : { name, picture };
  $("shown").textContent = name ?? "";
  markStaged();
  moveLight();
}

function markStaged() {
  for (const button of $("people").querySelectorAll(".name")) {
    button.ariaCurrent = String(button.textContent === staged?.name);
  }
}

async function shrunk(file) {
  const bitmap = await createImageBitmap(file).catch(() => null);
  if (!bitmap) return null;
  const zoom = Math.min(1, STAGE_PIXELS / Math.max(bitmap.width, bitmap.height));
  const canvas = new OffscreenCanvas(bitmap.width * zoom, bitmap.height * zoom);
  canvas.getContext("2d").drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
}

const drawRelit = latest(async (light) => {
  const wanted = staged;
  try {
    let relit = wanted?.picture && (await call("POST", "relit", light, wanted.picture).catch(() => null));
    if (wanted && !relit) {
      wanted.picture = null;
      relit = await call("GET", "relit", { subject: wanted.name, ...light });
    }
    if (wanted !== staged) return;
    showPicture($("relit"), relit);
    $("relit").alt = `${wanted?.name}, lit from azimuth ${light.azimuth}, elevation ${light.elevation}`;
    tell("light-status", "");
  } catch (error) {
    showPicture($("relit"), null);
    complain("light-status", error);
  }
});

// Positive azimuth lights the left of the image, and positive elevation the top.
const AXES = [
  { slider: $("azimuth"), edge: "left", extent: "width", pointer: "clientX" },
  { slider: $("elevation"), edge: "top", extent: "height", pointer: "clientY" },
];

function moveLight() {
  for (const { slider, edge } of AXES) {
    const share = 0.5 - (0.5 - STAGE_MARGIN) * (slider.value / slider.max);
    $("sun").style[edge] = `${100 * share}%`;
    $(`${slider.id}-value`).textContent = `${slider.value}°`;
  }
  drawRelit({ azimuth: $("azimuth").value, elevation: $("elevation").value });
}

function dragLight(event) {
  if (!staged || !(event.buttons & 1)) return;
  $("stage").setPointerCapture(event.pointerId);
  const stage = $("stage").getBoundingClientRect();
  for (const { slider, edge, extent, pointer } of AXES) {
    const share = (event[pointer] - stage[edge]) / stage[extent];
    slider.value = (slider.max * (0.5 - share)) / (0.5 - STAGE_MARGIN);
  }
  moveLight();
}

$("stage").onpointerdown = $("stage").onpointermove = dragLight;
$("azimuth").oninput = $("elevation").oninput = moveLight;

// Identifying

function showResult(verdict, kind, details, cards = []) {
  tell("verdict", verdict, kind);
  $("details").textContent = details;
  for (const image of $("candidates").querySelectorAll("img")) showPicture(image, null);
  $("candidates").replaceChildren(...cards);
}

function candidateCard({ subject, score }, result) {
  const card = fromTemplate("candidate");
  const [image, name, figure] = card.children;
  card.classList.toggle("named", subject === result.subject);
  name.textContent = subject;
  figure.textContent = `Score ${score.toFixed(2)}`;
  image.alt = `${subject}, relit`;
  if (mayManage) {
    const light = { azimuth: result.azimuth ?? 0, elevation: result.elevation ?? 0 };
    // If they have been removed meanwhile, the card stays without a picture.
    call("GET", "relit", { subject, ...light, snap: true })
      .then((relit) => showPicture(image, relit), () => {});
  }
  return card;
}

function explanation({ threshold, azimuth, elevation, candidates }) {
  if (!candidates.length) return "Nobody is enrolled.";
  const needed = threshold === null ? "" : `A name needs a score above ${threshold.toFixed(2)}. `;
  if (azimuth === null) return needed;
  const light = `The light is at about azimuth ${Math.round(azimuth)}°, elevation ${Math.round(elevation)}°`;
  return `${needed}${light}${mayManage ? "; each candidate's gallery image nearest to it is shown" : ""}.`;
}

dropZone("probe", latest(async (file) => {
  showResult("Searching…", "", "");
  try {
    const { results: [result] } = await call("POST", "identify", {}, file);
    if (result.error) throw new Error(result.error);
    const cards = result.candidates.map((candidate) => candidateCard(candidate, result));
    const [verdict, kind] = result.subject === null ? ["Unknown", ""] : [result.subject, "good"];
    showResult(verdict, kind, explanation(result), cards);
  } catch (error) {
    complain("verdict", error);
  }
}));

// Start

function start() {
  // The fragment is never sent to a server, and here it leaves the address bar too.
  const linked = location.hash.match(/^#token=(.+)/)?.[1];
  history.replaceState(null, "", location.pathname);
  const token = linked ?? sessionStorage.token;
  if (token) signIn(token);
  else askForToken();
}

window.onhashchange = start;
moveLight();
start();
