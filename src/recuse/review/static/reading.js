// The panes: sources, and the jump from a finding to its passages.
import { $, $$, notify, request } from "./common.js";
import { clearMarks, showPassage } from "./passages.js";

const BLOCKS_IN_A_PART = 50;
const papers = $(".papers");
const sources = $("#sources");
let loaded = { number: -1 };

function inParts(html) {
  const whole = Object.assign(document.createElement("template"), { innerHTML: html }); // escaped by the server
  const blocks = [...whole.content.children];
  const parts = [];
  while (blocks.length) {
    parts.push(document.createElement("div"));
    parts.at(-1).append(...blocks.splice(0, BLOCKS_IN_A_PART));
  }
  return parts;
}

function showSource(number) {
  sources.selectedIndex = number;
  if (loaded.number === number) return loaded.done;
  $("#source").replaceChildren();
  const done = request(`${location.pathname}/sources/${number}`)
    .then((response) => response.text())
    .then((html) => {
      if (loaded.number === number) $("#source").replaceChildren(...inParts(html));
    })
    .catch((error) => {
      loaded = { number: -1 };
      notify(error.message);
    });
  loaded = { number, done };
  return done;
}

function fold(folded) {
  papers.classList.toggle("folded", folded);
  $("#fold").textContent = folded ? "Show task" : "Hide task";
}

export function showQuote(side, quote) {
  clearMarks();
  if (!showPassage($(`#response-${side}`), quote)) notify(`Those words are not in response ${side.toUpperCase()}.`);
}

async function showFinding(item) {
  $(".finding.current")?.classList.remove("current");
  item.classList.add("current");
  item.closest("details")?.setAttribute("open", "");
  item.scrollIntoView({ block: "nearest" });
  showQuote(item.dataset.side, $(".quote", item).textContent);
  const evidence = $(".evidence", item)?.textContent;
  const number = [...(sources?.options ?? [])].findIndex((option) => option.value === item.dataset.source);
  if (!evidence || number < 0) return;
  fold(false);
  await showSource(number);
  if (!item.classList.contains("current")) return;
  if (!showPassage($("#source"), evidence)) notify("The judge's quotation is not in that source.");
}

export function stepThroughFindings(step) {
  const items = $$(".finding");
  const current = items.indexOf($(".finding.current"));
  if (items.length) showFinding(items.at(current < 0 ? Math.min(step, 0) : (current + step) % items.length));
}

for (const item of $$(".finding")) {
  item.addEventListener("click", (event) => event.target.closest(".check") || showFinding(item));
}
for (const button of $$("[data-show]")) {
  button.addEventListener("click", () => $(`#${button.dataset.show}`).scrollIntoView());
}
$("#fold").addEventListener("click", () => fold(!papers.classList.contains("folded")));
if (sources) {
  sources.addEventListener("change", () => showSource(sources.selectedIndex));
  $("#enlarge").addEventListener("click", () => {
    fold(false);
    $("#enlarge").textContent = papers.classList.toggle("enlarged") ? "Shrink" : "Enlarge";
  });
  showSource(0);
}
