// The form, and its keyboard shortcuts.
import { $, $$ } from "./common.js";
import { showQuote, stepThroughFindings } from "./reading.js";
import { answers, changed } from "./saving.js";

const MAX_QUOTE = 1000;
const judgesChoice = $(".choices").dataset.judge;
const radio = (name, value) => $(`input[name=${name}][value=${value}]`);

function criteriaCorrected() {
  if (judgesChoice && answers.criteria_accepted === null) radio("criteria_accepted", false).click();
  changed();
}

function showScore(item, score) {
  const [side, size] = [score < 0 ? "a" : "b", Math.abs(score)];
  const degree = size < 0.375 ? "slightly better" : size < 0.875 ? "better" : "much better";
  const words = size < 0.005 ? "Equal" : `${side.toUpperCase()} ${degree}`;
  Object.assign($("[type=range]", item), { value: score, ariaValueText: words });
  Object.assign($("output", item), { textContent: words, className: size < 0.005 ? "" : side });
}

function bindCriterion(item) {
  const { position } = item.dataset;
  const show = () => {
    const score = answers.scores[position];
    showScore(item, score ?? Number(item.dataset.score));
    item.classList.toggle("changed", score !== undefined);
    item.classList.toggle("struck", score === null);
    $(".undo", item).hidden = score === undefined;
    $(".strike", item).hidden = score === null;
  };
  const set = (score) => {
    answers.scores[position] = score; // JSON leaves an undefined one out
    show();
    criteriaCorrected();
  };
  $("[type=range]", item).addEventListener("input", (event) => set(event.target.valueAsNumber));
  $(".strike", item).addEventListener("click", () => set(null));
  $(".undo", item).addEventListener("click", () => set(undefined));
  show();
}

function bindFinding(item) {
  const [box, { position }] = [$("[type=checkbox]", item), item.dataset];
  box.checked = answers.critical[position] ?? box.defaultChecked;
  box.addEventListener("change", () => {
    answers.critical[position] = box.checked === box.defaultChecked ? undefined : box.checked;
    changed();
  });
}

function bindField(field, entry, name) {
  field.value = entry[name];
  field.addEventListener("input", () => {
    entry[name] = field.type === "range" ? field.valueAsNumber : field.value;
    changed();
  });
}

function listItem(list, template, entry) {
  const item = $(template).content.firstElementChild.cloneNode(true);
  $(".remove", item).addEventListener("click", () => {
    answers[list].splice(answers[list].indexOf(entry), 1);
    item.remove();
    changed();
  });
  return $(`#${list}`).appendChild(item);
}

function showAdded(criterion) {
  const item = listItem("added", "#added-item", criterion);
  bindField($("select", item), criterion, "axis");
  bindField($("[type=text]", item), criterion, "description");
  bindField($("[type=range]", item), criterion, "score");
  item.addEventListener("input", () => showScore(item, criterion.score));
  showScore(item, criterion.score);
  return item;
}

function showError(error) {
  const item = listItem("errors", "#error-item", error);
  $(".chip", item).textContent = `Critical error in ${error.side.toUpperCase()}`;
  $(".quote", item).textContent = error.quote;
  $(".quote", item).addEventListener("click", () => showQuote(error.side, error.quote));
  bindField($("[type=text]", item), error, "note");
  return item;
}

function selectedPassage() {
  const selection = getSelection();
  if (!selection.toString().trim()) return null;
  const range = selection.getRangeAt(0);
  const pane = $$(".response .document").find((document) => document.contains(range.startContainer));
  const quote = [...selection.toString().trim()].slice(0, MAX_QUOTE).join("");
  return pane ? { side: pane.dataset.side, quote, box: range.getBoundingClientRect() } : null;
}

function placeMarkButton() {
  const passage = selectedPassage();
  $("#mark").hidden = !passage;
  if (!passage) return;
  $("#mark").style.left = `${Math.max(passage.box.left, 8)}px`;
  $("#mark").style.top = `${Math.max(Math.min(passage.box.bottom + 6, innerHeight - 40), 48)}px`;
}

for (const input of $$(".decision [type=radio]")) {
  const value = input.name === "outcome" ? input.value : input.value === "true";
  input.checked = answers[input.name] === value;
  input.addEventListener("change", () => {
    answers[input.name] = value;
    changed();
  });
}
bindField($("#reasons"), answers, "reasons");
$$(".criterion").forEach(bindCriterion);
$$(".finding").forEach(bindFinding);
answers.added.forEach(showAdded);
answers.errors.forEach(showError);

if (judgesChoice) {
  radio("outcome", judgesChoice).parentElement.classList.add("judged");
  $("#accept-all").addEventListener("click", () => {
    const accepted = { criteria_accepted: true, reasoning_accepted: true, outcome: judgesChoice };
    for (const [name, value] of Object.entries(accepted)) radio(name, value).click();
  });
}
$("#add").addEventListener("click", () => {
  answers.added.push({ axis: $("option", $("#added-item").content).value, description: "", score: 0 });
  $("[type=text]", showAdded(answers.added.at(-1))).focus();
  criteriaCorrected();
});
$("#mark").addEventListener("mousedown", (event) => event.preventDefault()); // keeps the selection
$("#mark").addEventListener("click", () => {
  const passage = selectedPassage();
  if (!passage) return;
  answers.errors.push({ side: passage.side, quote: passage.quote, note: "" });
  $("[type=text]", showError(answers.errors.at(-1))).focus();
  changed();
});
document.addEventListener("selectionchange", placeMarkButton);
$("#help").addEventListener("click", () => $("#shortcuts").showModal());

document.addEventListener("keydown", (event) => {
  const command = event.ctrlKey || event.metaKey;
  if (event.repeat || $("#shortcuts").open) return;
  if (command && event.key === "Enter") return $("#save").click();
  if (event.target.matches("textarea, select, [type=text]")) return event.key === "Escape" && event.target.blur();
  if (command || event.altKey) return;
  const step = { j: 1, k: -1 }[event.key];
  if (step) return stepThroughFindings(step);
  const control = $$("[data-key]").find((element) => element.dataset.key === event.key);
  if (!control) return;
  event.preventDefault();
  if (control.matches("textarea")) control.focus();
  else control.click();
});
