// The reviewer's answers, kept on the server as a draft after each change.
import { $, goToNext, onClick, post } from "./common.js";

const DRAFT_DELAY_MS = 500;
const RETRY_MS = 5000;
const progress = JSON.parse($("#progress").textContent);
export const answers = progress.answers;

let timer;
let kept = JSON.stringify(answers);
let sending = Promise.resolve();

const isKept = () => kept === JSON.stringify(answers);

function report(message) {
  Object.assign($("#problem"), { textContent: message, hidden: !message });
}

// One request at a time, so that an older draft cannot arrive after a newer one.
function inTurn(send) {
  clearTimeout(timer);
  sending = sending.catch(() => {}).then(send);
  return sending;
}

const keepDraft = () =>
  inTurn(async () => {
    if (isKept()) return;
    const sent = JSON.stringify(answers);
    await post(`${location.pathname}/draft`, progress);
    kept = sent;
    if (isKept()) $("#status").textContent = "Draft saved";
  });

function keepDraftSoon(delay) {
  clearTimeout(timer);
  timer = setTimeout(() => {
    keepDraft().then(
      () => delay === RETRY_MS && report(""),
      (error) => {
        $("#status").textContent = "Not saved";
        report(error.message);
        keepDraftSoon(RETRY_MS);
      },
    );
  }, delay);
}

export function changed() {
  report("");
  $("#status").textContent = isKept() ? "" : "Saving draft…";
  keepDraftSoon(DRAFT_DELAY_MS);
}

async function save() {
  try {
    await inTurn(async () => {
      const sent = JSON.stringify(answers);
      progress.revision = (await post(location.pathname, answers)).revision;
      kept = sent;
    });
  } catch (error) {
    keepDraftSoon(DRAFT_DELAY_MS);
    throw error;
  }
  $("#status").textContent = "Saved";
  await goToNext("Your review is saved. Here is the next pair.");
}

async function skip() {
  await keepDraft();
  await post(`${location.pathname}/skip`);
  await goToNext("Skipped. Here is the next pair.");
}

onClick($("#save"), save, report);
onClick($("#skip"), skip, report);
addEventListener("beforeunload", (event) => {
  if (isKept()) return;
  event.preventDefault();
  keepDraftSoon(0);
});
