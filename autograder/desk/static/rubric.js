// A question's rubric: its list, what it makes of a mark, and the form that edits an item.

import { $, $$, call, number, randomId, write } from "./common.js";

export const UNMARKED = { marked: false, ticked: [], adjustment: 0, reason: "", in_doubt: false };
export const marked = (ticked, adjustment) => ({ ...UNMARKED, marked: true, ticked: ticked.toSorted(), adjustment });
export const signed = points => (points > 0 ? "+" : points < 0 ? "−" : "") + +Math.abs(points).toFixed(2);
const sum = items => items.reduce((total, item) => total + item.points, 0);

export class Rubric {
  items = null;
  points = 0;

  constructor(onToggle, onEdit) {
    Object.assign(this, { onToggle, onEdit });
  }

  // True if a number key no longer means what it did.
  update({ rubric, points }) {
    const before = this.items;
    const looks = items => JSON.stringify(items?.map(item => [item.id, item.version, item.points]));
    [this.items, this.points] = [rubric, points];
    if (looks(before) !== looks(rubric)) $("#rubric").replaceChildren(...rubric.map((item, at) => this.#row(item, at)));
    write("#adjustment-name", rubric.length ? "Adjustment" : "Score");
    return Boolean(before) && (!before.length !== !rubric.length || before.some((item, at) => item.id !== rubric[at]?.id));
  }

  #row(item, at) {
    const row = $("#rubric-item").content.cloneNode(true);
    Object.assign($("input", row), { value: item.id, onchange: () => this.onToggle(item.id) });
    $("kbd", row).textContent = at < 9 ? at + 1 : "";
    $("label > b", row).textContent = signed(item.points);
    $("div", row).innerHTML = item.html;
    $("label", row).title = item.for_student ? `The student reads: ${item.for_student}` : "The student reads nothing.";
    $(".unsaved", row).textContent = item.dispute;
    Object.assign($("button", row), { ariaLabel: `Edit item ${at + 1}`, onclick: () => this.onEdit(this.find(item.id)) });
    return row;
  }

  find(id) {
    return this.items.find(item => item.id === id);
  }

  show(mark) {
    for (const box of $$("#rubric input")) box.checked = mark.ticked.includes(box.value);
  }

  // Before it is held within the question's range.
  total(mark) {
    return +(sum(this.items.filter(item => mark.ticked.includes(item.id))) + mark.adjustment).toFixed(2);
  }

  score(mark) {
    return Math.min(this.points, Math.max(0, this.total(mark)));
  }

  inWords(mark) {
    const numbers = this.items.flatMap((item, at) => (mark.ticked.includes(item.id) ? `#${at + 1}` : []));
    return mark.marked ? `${this.score(mark)}${numbers.length ? ` (${numbers.join(" ")})` : ""}` : "no mark";
  }

  full() {
    const earning = this.items.filter(item => item.points > 0 && !item.removed);
    const whole = [earning.filter(item => item.is_expected), earning].find(some => Math.abs(sum(some) - this.points) < 0.01);
    return whole ? marked(whole.map(item => item.id), 0) : marked([], this.points);
  }

  toggled(mark, id) {
    const ticked = mark.ticked.includes(id) ? mark.ticked.filter(other => other !== id) : [...mark.ticked, id];
    if (!ticked.length) return mark.adjustment > 0 ? marked([], mark.adjustment) : UNMARKED;
    // A rubric that only takes points away starts from full marks.
    const start = this.items.some(item => item.points > 0) ? 0 : this.points;
    return marked(ticked, mark.marked ? mark.adjustment : start);
  }
}

export function newItem(for_student = "") {
  return { id: randomId(), version: 0, points: 0, for_marker: "", for_student, removed: true, used: 0 };
}

export function saveItem({ id, version, points, for_marker, for_student, removed }) {
  return call("rubric", { edit: { id, version, points, for_marker, for_student, removed } });
}

// Gives the server's reply, or null if the form was closed.
export function editItem(item, latest) {
  const dialog = $("#item-dialog"), form = $("form", dialog), fields = form.elements;
  let { version } = item, reply = null;
  for (const name of ["points", "for_marker", "for_student"]) fields[name].value = item[name];
  fields.remove.hidden = !version;
  write("#item-slip", "");
  write("#item-reach", version ? `A change reaches every answer that has this item: ${item.used} so far.` : "It is applied to this answer.");

  async function submit(removed) {
    const points = number(fields.points.value);
    if (Number.isNaN(points)) return write("#item-slip", "The points must be a number, such as 1 or -0.5.");
    try {
      const words = { for_marker: fields.for_marker.value, for_student: fields.for_student.value };
      reply = await saveItem({ id: item.id, version, points, removed, ...words });
      dialog.close();
    } catch (error) {
      const now = error.refused === 409 && (await latest(item.id));
      version = now?.version ?? version;
      const other = now ? ` It is now ${signed(now.points)}: “${now.for_marker}”, “${now.for_student}”. Save again to replace that.` : "";
      write("#item-slip", `Not saved. ${error.message}${other}`);
    }
  }

  form.onsubmit = event => (event.preventDefault(), submit(false));
  form.onkeydown = event => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  fields.remove.onclick = () => submit(true);
  fields.cancel.onclick = () => dialog.close();
  dialog.showModal();
  fields.points.select();
  return new Promise(resolve => (dialog.onclose = () => resolve(reply)));
}
