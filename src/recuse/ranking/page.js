"use strict";
// The filters live in the address, so that every number on the page is a plain link to its votes.
const data = JSON.parse(document.getElementById("data").textContent);
const { models, tasks, raters, axes, outcomes, causes } = data.names;
const form = document.getElementById("filters");
const PAGE_SIZE = 25;
let found = [];
let page = 0;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function table(headings, rows) {
  const line = (tag, cells) => element("tr", ...cells.map((cell) => element(tag, cell ?? "")));
  return rows.length ? element("table", line("th", headings), ...rows.map((row) => line("td", row))) : "";
}

const signed = (value) => (value > 0 ? "+" : "") + value.toFixed(2);

function matches(filters) {
  const [model, opponent] = ["model", "opponent"].map((name) => models.indexOf(filters.get(name)));
  const [rater, axis] = [raters.indexOf(filters.get("rater")), axes.indexOf(filters.get("axis") ?? "")];
  const [outcome, task] = [filters.get("outcome"), filters.get("task")?.toLowerCase()];
  const plays = (who, i) => who < 0 || data.a[i] === who || data.b[i] === who;
  const ends = (i) => {
    const winner = outcomes[data.winner[i]];
    if (outcome === "flipped") return data.flipped[i];
    if (outcome === "judged") return winner !== "failed";
    if (outcome !== "won" && outcome !== "lost") return !outcome || winner === outcome;
    return (winner === "a" || winner === "b") && (model < 0 || (data[winner][i] === model) === (outcome === "won"));
  };
  return [...data.row.keys()].filter((i) => data.axis[i] === axis && plays(model, i) && plays(opponent, i)
    && (rater < 0 || data.rater[i] === rater) && ends(i) && (!task || tasks[data.task[i]].toLowerCase().includes(task)));
}

function describe(i) {
  const [a, b, winner] = [models[data.a[i]], models[data.b[i]], outcomes[data.winner[i]]];
  const result = { a: `${a} won`, b: `${b} won`, tie: "tie", both_bad: "both bad", failed: "failed" }[winner];
  const facts = [`task ${tasks[data.task[i]]}`, raters[data.rater[i]], data.margin[i] !== null && `margin ${signed(data.margin[i])}`,
    data.flipped[i] && "flipped", causes[data.cause[i]], `row ${data.row[i]}`];
  const note = element("span", facts.filter(Boolean).join(" · "));
  note.className = "note";
  const line = [`${a} (A) against ${b} (B): `, element("strong", result), " ", note];
  const detail = data.details[data.row[i]];
  if (!detail) return element("div", ...line);
  const explained = (text, reason) => [text, reason].filter(Boolean).join(" — ");
  return element("details", element("summary", ...line), element("p", detail.failure ?? detail.reasons ?? ""),
    table(["Axis", "Score", "Criterion"], (detail.criteria ?? []).map((c) => [c.axis, signed(c.score), explained(c.description, c.note)])),
    table(["Side", "Finding", "Claim", "Evidence"], (detail.findings ?? []).map((f) => [f.side.toUpperCase(),
      f.status + (f.critical ? ", critical" : ""), explained(f.claim, f.note), explained(f.evidence, f.source)])));
}

function turnTo(number) {
  page = number;
  const shown = found.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
  const [first, last, all] = [page * PAGE_SIZE + 1, page * PAGE_SIZE + shown.length, found.length].map((n) => n.toLocaleString("en"));
  document.getElementById("list").replaceChildren(...shown.map(describe));
  document.getElementById("count").textContent = found.length ? `${first} to ${last} of ${all}` : "None match.";
  document.getElementById("previous").disabled = page === 0;
  document.getElementById("next").disabled = (page + 1) * PAGE_SIZE >= found.length;
}

function show() {
  const filters = new URLSearchParams(location.hash.slice(1));
  for (const field of form.elements) field.value = filters.get(field.name) ?? "";
  found = matches(filters);
  turnTo(0);
  if (location.hash) document.getElementById("verdicts").scrollIntoView();
}

for (const [name, values] of Object.entries({ model: models, opponent: models, rater: raters, axis: axes })) {
  for (const value of values.filter(Boolean)) form.elements[name].add(new Option(value, value));
}
form.addEventListener("change", () => {
  location.hash = String(new URLSearchParams([...new FormData(form)].filter(([, value]) => value))) || "all=1";
});
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", (event) => {
  if (location.hash && event.target.closest("a")?.hash === location.hash) show();
});
document.getElementById("previous").addEventListener("click", () => turnTo(page - 1));
document.getElementById("next").addEventListener("click", () => turnTo(page + 1));
addEventListener("hashchange", show);
show();
