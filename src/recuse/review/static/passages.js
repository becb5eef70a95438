// Finds a quotation in a rendered document. Only letters and digits are compared, since the quotation is of Markdown.
import { $$ } from "./common.js";

const WORD = /[\p{L}\p{N}]+/gu;
const FRAGMENT = 30;

const fold = (word) => (word.toLowerCase().length === word.length ? word.toLowerCase() : word);
const squeeze = (text) => (text.match(WORD) ?? []).map(fold).join("");

// Squeezing a long source is slow, and only the nodes around a mark ever change.
const squeezed = new WeakMap();

function index(pane) {
  const pieces = [];
  const walker = document.createTreeWalker(pane, NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    if (squeezed.get(node)?.data !== node.data) squeezed.set(node, { node, data: node.data, text: squeeze(node.data) });
    pieces.push(squeezed.get(node));
  }
  return pieces;
}

// Marks the node's words that overlap a stretch of its squeezed text.
function markWords(node, from, to) {
  let start = 0;
  const words = [...node.data.matchAll(WORD)].filter(([word]) => (start += word.length) > from && start - word.length < to);
  const range = new Range();
  range.setStart(node, words[0].index);
  range.setEnd(node, words.at(-1).index + words.at(-1)[0].length);
  range.surroundContents(document.createElement("mark"));
}

// The whole quotation, or else its longest run that is there.
function locate(text, quote) {
  if (quote && text.includes(quote)) return { start: text.indexOf(quote), length: quote.length };
  let best = null;
  for (let from = 0; from < quote.length; from += 1) {
    let length = Math.min(FRAGMENT, Math.ceil(quote.length * 0.8));
    if (from + length > quote.length || !text.includes(quote.substr(from, length))) continue;
    while (from + length < quote.length && text.includes(quote.substr(from, length + 1))) length += 1;
    if (length > (best?.length ?? 0)) best = { start: text.indexOf(quote.substr(from, length)), length };
    from += length - 1;
  }
  return best;
}

export function clearMarks() {
  for (const mark of $$(".document mark")) {
    const parent = mark.parentNode;
    mark.replaceWith(...mark.childNodes);
    parent.normalize();
  }
}

export function showPassage(pane, quote) {
  const pieces = index(pane);
  const found = locate(pieces.map((piece) => piece.text).join(""), squeeze(quote));
  if (!found) return false;
  let from = found.start;
  for (const { node, text } of pieces) {
    if (text && from < text.length && from + found.length > 0) markWords(node, from, from + found.length);
    from -= text.length;
  }
  pane.querySelector("mark").scrollIntoView({ block: "center", inline: "nearest" });
  return true;
}
