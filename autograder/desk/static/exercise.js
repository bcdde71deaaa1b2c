// One comment or one override for a group of wrong answers.

import { $, $$, call, kept, named, number, query, showNotebook, status, write } from "./common.js";

const place = `${query.get("a")} ${query.get("item")}`, FIELDS = ["comment", "points", "reason"];
const lastSave = JSON.parse(sessionStorage.getItem(place)) ?? {};

// The page is loaded again, to show the marks as they stand.
function finish(outcome) {
  sessionStorage.setItem(place, JSON.stringify(outcome));
  location.reload();
}

async function send(saves, onSaved, slip) {
  status("Not saved yet", false);
  try {
    finish(onSaved((await call("save", { saves })).answers));
  } catch (error) {
    status("Not saved", false);
    const text = `Nothing was saved. ${error.message}`;
    if (error.refused === 409) finish({ trouble: `${text} The marks are shown as they now stand, and what you typed is kept.` });
    else slip.textContent = text;
  }
}

function submit(form, draftName) {
  const [comment, points, reason] = FIELDS.map(name => form.elements[name].value.trim()), slip = $("[role=alert]", form);
  const before = $$("input:checked", form).map(box => JSON.parse(box.dataset.save));
  const mark = !points ? null : points === "auto" ? {} : { marked: true, adjustment: number(points), reason };
  if (!before.length) return (slip.textContent = "No answer is ticked.");
  if (!comment && !mark) return (slip.textContent = "Write a comment, or give points.");
  if (Number.isNaN(mark?.adjustment)) return (slip.textContent = `“${points}” is not a number.`);
  const saves = before.map(({ key, version }) => ({ key, version, mark, comment: comment || null }));
  send(saves, answers => {
    kept.drop(draftName);
    const undo = before.map((one, at) => ({ ...one, version: answers[at].version, mark: mark && one.mark }));
    return { told: `Saved for ${saves.length}`, undo };
  }, slip);
}

for (const form of $$("form.group")) {
  const draftName = `group ${place} ${form.dataset.group}`, draft = kept.get(draftName) ?? {};
  for (const name of FIELDS) form.elements[name].value = draft[name] ?? "";
  for (const box of $$("[data-save]", form)) box.checked = !draft.without?.includes(JSON.parse(box.dataset.save).key);
  form.oninput = () => {
    const without = $$("[data-save]:not(:checked)", form).map(box => JSON.parse(box.dataset.save).key);
    kept.set(draftName, { ...Object.fromEntries(new FormData(form)), without });
  };
  form.onsubmit = event => (event.preventDefault(), submit(form, draftName));
}
for (const button of $$("[data-notebook]")) {
  button.onclick = () => showNotebook(button.dataset.notebook).catch(error => write("#trouble", error.message));
}
$("#undo").hidden = !lastSave.undo;
$("#undo").onclick = () => send(lastSave.undo, () => ({ told: "Undone" }), $("#trouble"));
status(lastSave.told ?? "");
write("#trouble", lastSave.trouble ?? "");
sessionStorage.setItem(place, JSON.stringify({ undo: lastSave.undo }));
await named;
