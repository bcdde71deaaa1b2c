// What every page of the desk shares: calls to the server, the marker's name, and saying how things stand.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
export const query = new URLSearchParams(location.search);
const page = randomId() + randomId();
const GONE = "The desk does not answer. If `course mark` was stopped, start it again on the same port.";

export function randomId() {
  return crypto.getRandomValues(new Uint32Array(1))[0].toString(16).padStart(8, "0");
}

// What the browser keeps for this course. It outlives the tab and the server.
export const kept = {
  prefix: `desk ${query.get("token").slice(0, 8)} `,
  get: name => JSON.parse(localStorage.getItem(kept.prefix + name)),
  set: (name, value) => localStorage.setItem(kept.prefix + name, JSON.stringify(value)),
  drop: name => localStorage.removeItem(kept.prefix + name),
  names: start =>
    Object.keys(localStorage)
      .filter(name => name.startsWith(kept.prefix + start))
      .map(name => name.slice(kept.prefix.length)),
};

// A tab keeps its marker, even if another tab is given another.
export let who = sessionStorage.getItem("marker") ?? kept.get("marker");

// Throws an Error, with `refused` set to the status if trying again would not help.
export async function call(name, values = {}) {
  let response, reply;
  try {
    response = await fetch(`api/${name}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-Desk-Token": query.get("token") },
      body: JSON.stringify({ a: query.get("a"), item: query.get("item"), who, page, ...values }),
      keepalive: name === "leave",
      signal: AbortSignal.timeout(20000),
    });
    reply = await response.json();
  } catch {
    throw new Error(GONE);
  }
  if (response.ok) return reply;
  const refused = [409, 422].includes(response.status) && response.status;
  throw Object.assign(new Error(reply.error ?? GONE), { refused });
}

// Text is left alone if it is the same, or a screen reader would say it again.
export function write(selector, text) {
  if ($(selector).textContent !== text) $(selector).textContent = text;
}

export function status(text, isGood = true) {
  write("#status", text);
  $("#status").className = isGood ? "saved" : "unsaved";
}

// NaN unless it is a plain number, with a decimal point or comma.
export function number(text) {
  const plain = text.trim().replace(",", ".").replace("−", "-");
  return /^[-+]?(\d+\.?\d*|\.\d+)$/.test(plain) ? Math.round(plain * 100) / 100 : NaN;
}

export function showSheet(title, html) {
  write("#sheet-title", title);
  $("#sheet-body").innerHTML = html;
  $("#sheet").showModal();
  ($("#sheet-body input[type=search]") ?? $("#sheet-body")).focus();
  $("#sheet-body").scrollTop = 0;
}

export async function showNotebook(key) {
  showSheet("The notebook. What the student wrote has a blue edge", (await call("notebook", { key })).html);
  await Promise.allSettled($$("#sheet img").map(picture => picture.decode())); // Only then is its length known.
  $("#sheet [data-here]")?.scrollIntoView({ block: "center" });
}

async function askName() {
  const dialog = $("#name-dialog");
  $("input", dialog).value = who ?? "";
  do {
    dialog.showModal();
    await new Promise(resolve => dialog.addEventListener("close", resolve, { once: true }));
    who = $("input", dialog).value.trim() || who;
  } while (!who);
  kept.set("marker", who);
  showName();
}

function showName() {
  sessionStorage.setItem("marker", who);
  write("#marker", who);
  $("#marker").ariaLabel = `Marking as ${who}. Change`;
}

$("#marker").onclick = askName;
export const named = who ? Promise.resolve(showName()) : askName();
