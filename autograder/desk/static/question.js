// Marking one question, an answer at a time. The page leaves an answer only when its mark is on disk.

import { $, $$, call, kept, named, number, showNotebook, showSheet, status, write } from "./common.js";
import { Draft } from "./draft.js";
import { editItem, marked, newItem, Rubric, saveItem, signed, UNMARKED } from "./rubric.js";

const PAUSE_IN_TYPING = 1500, BETWEEN_REPORTS = 4000;
const rubric = new Rubric(toggle, item => alone(() => changeItem(item)));
const undoable = [], trail = [];
const ownVersions = {}; // Of answers and items, after this page's last change, so that an undo spares another's.
let answer, draft, lastGiven, typing, isBusy = false, withNames = false;
let isAdjusting = false; // The box holds what was typed, and not yet the mark.

// Showing

function showQuestion(question, isOwnEdit = false) {
  Object.assign($("#progress"), { max: question.total, value: question.total - question.left });
  $("#progress").dataset.left = question.left || "";
  write("#left", `${question.left} of ${question.total} left`);
  if (rubric.update(question) && !isOwnEdit) {
    stop("The rubric has changed", "An item was added or removed, so look at what the number keys do now.", "Go on");
  }
  if (draft) showMark();
}

function showMark() {
  const { mark } = draft, total = rubric.total(mark), score = rubric.score(mark);
  const isGraders = !mark.marked && !mark.in_doubt && answer.automatic !== null;
  write("#score", `${mark.marked ? score : isGraders ? answer.automatic : "–"}`);
  const by = draft.isSaved && answer.marker ? `by ${answer.marker}` : "";
  write("#by", isGraders ? "by the grader" : !mark.marked ? "unmarked" : total === score ? by : `adds up to ${total}`);
  rubric.show(mark);
  if (!isAdjusting && $("#adjustment").value !== adjustmentText()) $("#adjustment").value = adjustmentText();
  $("[data-do=reuse]").hidden = !draft.comment.trim();
}

function adjustmentText() {
  const { marked, adjustment } = draft.mark;
  return rubric.items.length ? (adjustment ? signed(adjustment) : "") : marked ? `${adjustment}` : "";
}

function showHistory() {
  write("#note", answer.note);
  $("#history").hidden = !answer.history.length;
  write("#history summary", `History (${answer.history.length})`);
  $("#history ol").replaceChildren(
    ...answer.history.map(step => {
      const row = document.createElement("li"), button = document.createElement("button");
      const earlier = step.is_of_this_answer ? "" : " for an earlier answer";
      row.append(`${step.when}, ${step.who}: ${step.words}${earlier} ${step.comment && `“${step.comment}” `}`);
      const onclick = () => change({ mark: step.mark?.marked ? step.mark : draft.mark, comment: step.comment });
      if (step.mark?.marked || step.comment) row.append(Object.assign(button, { textContent: "Use this", className: "link", onclick }));
      return row;
    }),
  );
}

function showAlsoOpen(marker) {
  write("#also-open", marker && `${marker} has this answer open too.`);
}

function show(reply) {
  if (answer?.key !== reply.answer.key) status("");
  answer = reply.answer;
  draft = new Draft(answer, saved, refused);
  $("#answer").innerHTML = reply.html;
  $("#answer").dataset.key = answer.key;
  $("#comment").value = answer.comment;
  write("#whose", `Answer ${reply.place} of ${reply.question.total}${reply.name && ` · ${reply.name}`}`);
  for (const note of ["#news", "#trouble"]) write(note, "");
  stopAdjusting();
  $("#reading").focus();
  $("#reading").scrollTop = 0;
  history.replaceState(null, "", `#${answer.key}`);
  showAlsoOpen(reply.also_open);
  showQuestion(reply.question);
  showHistory();
  $("#history").open = !answer.marker && answer.history.length > 0;
}

// Keys that were pressed in haste must not answer it, so no button has the focus.
function stop(title, text, leave, canReplace = false) {
  const dialog = $("#stop-dialog");
  write("#stop-title", title);
  write("#stop-text", text);
  write("#stop-dialog [value=theirs]", leave);
  $("[value=mine]", dialog).hidden = !canReplace;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise(resolve => (dialog.onclose = () => resolve(dialog.returnValue === "mine")));
}

// Saving

function change(values) {
  if (values.comment !== undefined) $("#comment").value = values.comment;
  undoable.push({ key: draft.key, mark: draft.mark, comment: draft.comment });
  draft.change(values);
  stopAdjusting();
  showMark();
  draft.save();
}

function toggle(id) {
  if (!isBusy && draft) change({ mark: rubric.toggled(draft.mark, id) });
  else if (draft) showMark();
}

function saved(reply) {
  [answer] = reply.answers;
  ownVersions[answer.key] = answer.version;
  if (answer.mark.marked) lastGiven = answer.mark;
  showQuestion(reply.question);
  showHistory();
}

async function refused(error, mine) {
  const reply = await call("open", { key: mine.key, names: withNames }).catch(() => null);
  if (!reply) return write("#trouble", `Not saved. ${error.message}`); // The save goes again, and this with it.
  const told = ({ mark, comment }) => rubric.inWords(mark) + (comment && `, with the comment “${comment}”`);
  if (reply.answer) show(reply);
  else draft = new Draft(answer, saved, refused);
  const now = reply.answer ? `\n\nIt stands at: ${told(answer)}${answer.marker && `, by ${answer.marker}`}.` : "";
  const text = `${error.message}${now}\n\nYours was: ${told(mine)}.`;
  const isChosen = await stop("Your change was not saved", text, "Leave it as it stands", Boolean(reply.answer) && error.refused === 409);
  mine.forget();
  status("");
  if (isChosen) change({ mark: mine.mark, comment: mine.comment });
}

function startAdjusting() {
  isAdjusting = Boolean(draft);
  status("Not saved yet", false);
}

function stopAdjusting() {
  if (isAdjusting && draft.isSaved) status("");
  isAdjusting = false;
  write("#slip", "");
}

// False if what was typed is no mark.
function takeAdjustment() {
  if (!isAdjusting) return true;
  const text = $("#adjustment").value.trim(), { ticked } = draft.mark;
  const mark = text || ticked.length ? marked(ticked, text ? number(text) : 0) : UNMARKED;
  if (mark.adjustment === 0 || rubric.total(mark) === rubric.score(mark)) {
    change({ mark });
    return true;
  }
  const why = Number.isNaN(mark.adjustment) ? `“${text}” is not a number` : `that makes ${rubric.total(mark)}`;
  write("#slip", `Not saved: ${why}, and this is marked from 0 to ${rubric.points}.`);
  return false;
}

async function changeItem(item) {
  const latest = async id => (await report(), rubric.find(id));
  const reply = await editItem(item, latest);
  $("#reading").focus();
  if (!reply) return;
  itemSaved(item, reply);
  const now = rubric.find(item.id);
  undoable.push({ item: item.version ? item : { ...now, removed: true } });
  const comment = draft?.comment.trim() === now?.for_student ? "" : draft?.comment;
  if (draft && !item.version) change({ mark: rubric.toggled(draft.mark, item.id), comment });
}

function itemSaved(item, reply) {
  ownVersions[item.id] = reply.version;
  showQuestion(reply.question, true);
  status("Saved");
}

async function undo() {
  const step = undoable.at(-1);
  if (!step) return write("#news", "There is nothing to undo.");
  if (!(await draft.save())) return;
  if (step.key && step.key !== draft.key && !(await go("here", step.key)) && $("#trouble").textContent) return;
  undoable.pop();
  if (step.item) {
    itemSaved(step.item, await saveItem({ ...step.item, version: ownVersions[step.item.id] }));
  } else if (step.key === draft.key) {
    $("#comment").value = step.comment;
    draft.change({ mark: step.mark, comment: step.comment, version: ownVersions[step.key] ?? draft.version });
    showMark();
    if (!(await draft.save())) return;
  }
  write("#news", step.item ? "Your change to the rubric is undone." : "Undone.");
}

// Moving

async function go(move, key = draft?.key ?? "", isReturn = false) {
  if (draft && !(takeAdjustment() && (await draft.save()))) return false;
  const from = draft?.key, reply = await call("open", { move, key, names: withNames });
  if (reply.answer) show(reply);
  else showQuestion(reply.question);
  if (reply.answer && from && from !== draft.key && !isReturn) trail.push(from);
  if (move === "unmarked" && reply.answer?.key === key) write("#news", "This is the last one that is left for you.");
  if (move === "unmarked" && !reply.answer) sayDone(reply);
  return Boolean(reply.answer);
}

function sayDone({ question, held }) {
  write("#news", question.left ? `The rest is open with ${held.join(" and ")}. ` : "Every answer to this question is marked. ");
  const next = $("nav [aria-current] + a"), link = document.createElement("a");
  Object.assign(link, { href: (next ?? $("nav a")).href, textContent: next ? "On to the next question" : "To the overview" });
  $("#news").append(link);
  $("#reading").scrollTop = 0;
  link.focus();
}

// Keys do nothing meanwhile, or they would mark an answer that nobody has read.
async function alone(action) {
  if (isBusy) return;
  isBusy = true;
  try {
    await action();
  } catch (error) {
    write(error.refused ? "#news" : "#trouble", error.message);
  } finally {
    isBusy = false;
  }
}

async function showListing() {
  showSheet("All answers, like ones together", (await call("listing", { names: withNames })).html);
  $("#sheet input").oninput = event => {
    const words = event.target.value.toLowerCase().split(/\s+/);
    for (const row of $$("#listing tbody tr")) row.hidden = !words.every(word => row.textContent.toLowerCase().includes(word));
  };
}

// Holds the answer, and brings news of the rubric. It never takes another's mark in unseen.
async function report() {
  try {
    if ($("#trouble").textContent && !$("dialog[open]") && !(await draft.save())) return;
    const { key } = draft, reply = await call("watch", { key });
    if (draft.isSaved) write("#trouble", "");
    if (key === draft.key && !$("#stop-dialog").open) showQuestion(reply.question), showAlsoOpen(reply.also_open);
  } catch (error) {
    write("#trouble", error.message);
  }
}

const ACTIONS = {
  none: () => change({ mark: marked([], 0) }),
  full: () => change({ mark: rubric.full() }),
  same: () => (lastGiven ? change({ mark: { ...lastGiven, reason: "" } }) : write("#news", "You have given no mark yet.")),
  adjust: () => $("#adjustment").select(),
  comment: () => $("#comment").focus(),
  add: () => alone(() => changeItem(newItem())),
  reuse: () => alone(() => changeItem(newItem(draft.comment))),
  undo: () => alone(undo),
  next: () => alone(() => go("unmarked")),
  forward: () => alone(() => go("forward")),
  back: () => alone(() => (trail.length ? go("here", trail.pop(), true) : go("back", draft.key, true))),
  notebook: () => alone(() => showNotebook(draft.key)),
  listing: () => alone(async () => (await draft.save()) && showListing()),
  names() {
    $("[data-do=names]").ariaPressed = withNames = !withNames;
    alone(async () => {
      const { name } = await call("watch", { key: draft.key, names: withNames });
      write("#whose", $("#whose").textContent.split(" · ")[0] + (name && ` · ${name}`));
    });
  },
  help() {
    showSheet("Keys", $("#keys").innerHTML);
    Object.assign($("#letters"), { checked: !kept.get("no keys"), onchange: event => kept.set("no keys", !event.target.checked) });
  },
};
const KEYS = { f: "full", s: "same", a: "adjust", c: "comment", i: "add", z: "undo", u: "undo", n: "notebook", l: "listing" };
Object.assign(KEYS, { w: "names", "?": "help", enter: "next", arrowright: "forward", arrowleft: "back" });

function onKey(event) {
  const { target } = event, key = event.key?.toLowerCase(), withControl = event.ctrlKey || event.metaKey;
  if (key === "n" && $("#sheet").open && $("#sheet .cell") && !withControl) return $("#sheet").close();
  if ($("dialog[open]") || !draft || event.isComposing || event.altKey) return;
  if (target.matches("textarea, #adjustment")) {
    if (key === "escape" && $("#slip").textContent) stopAdjusting(), showMark();
    if (key === "escape") $("#reading").focus();
    if (key === "enter" && (withControl || target.id === "adjustment")) event.preventDefault(), event.repeat || ACTIONS.next();
    return;
  }
  if (kept.get("no keys") || (withControl && !["z", "enter"].includes(key)) || (key === "enter" && target.matches("a, button, summary"))) return;
  // On a French keyboard the top row gives digits only with Shift.
  const digit = /^\d$/.test(key) ? key : !event.shiftKey && /^Digit(\d)$/.exec(event.code)?.[1];
  if (!digit && !KEYS[key]) return;
  event.preventDefault();
  if (isBusy || event.repeat) return;
  if (!digit) ACTIONS[KEYS[key]]();
  else if (!rubric.items.length) Object.assign($("#adjustment"), { value: digit }).focus(), startAdjusting();
  else if (digit === "0") ACTIONS.none();
  else if (rubric.items[digit - 1]) toggle(rubric.items[digit - 1].id);
}

document.addEventListener("keydown", onKey);
document.addEventListener("click", event => {
  const { do: action, open } = event.target.closest("button")?.dataset ?? {};
  if (!draft || isBusy || !(action || open)) return;
  if (event.detail) $("#reading").focus(); // After the mouse, Enter still means the next answer.
  if (open) $("#sheet").close(), alone(() => go("here", open));
  else ACTIONS[action]();
});
$("#adjustment").oninput = startAdjusting;
$("#adjustment").onblur = takeAdjustment;
$("#comment").oninput = event => {
  if (!draft) return;
  if (typing === undefined) undoable.push({ key: draft.key, mark: draft.mark, comment: draft.comment });
  draft.change({ comment: event.target.value });
  clearTimeout(typing);
  typing = setTimeout(() => draft.save(), PAUSE_IN_TYPING);
  showMark();
};
$("#comment").onblur = () => {
  typing = clearTimeout(typing);
  draft?.save();
};
addEventListener("beforeunload", event => draft && !(takeAdjustment() && draft.isSaved) && event.preventDefault());
addEventListener("pagehide", () => call("leave").catch(() => {}));
addEventListener("hashchange", () => alone(() => go("here", location.hash.slice(1))));

async function start() {
  const left = Draft.leftBehind(), key = left?.key ?? location.hash.slice(1);
  if (!(key && (await go("here", key))) && !(await go("unmarked", "")) && !$("#progress").dataset.left) {
    const done = [...$("#news").childNodes];
    if (await go("forward", "")) $("#news").append(...done);
  }
  if (!left || !draft) return;
  draft = Object.assign(new Draft(left, saved, refused), left);
  $("#comment").value = draft.comment;
  showMark();
  await draft.save();
}

await named;
await alone(start);
setInterval(() => (draft ? report() : alone(start)), BETWEEN_REPORTS);
