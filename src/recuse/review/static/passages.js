// Finds a quotation in a rendered document. Only letters and digits are compared, since the quotation is of Markdown.
import { $$ } from "./common.js";

const WORD = /[\p{L}\p{N}]+/gu;
const FRAGMENT = 30;

const fold = (word) => (word.toLowerCase().length === word.length ? word.toLowerCase() : word);
const squeeze = (text) => (text.match(WORD) ?? []).map(fold).join("");

function index(pane) {
  const words = [];
  let text = "";
  const walker = document.createTreeWalker(pane, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    for (const match of walker.currentNode.data.matchAll(WORD)) {
      words.push({ node: walker.currentNode, offset: match.index, start: text.length, length: match[0].length });
      text += fold(match[0]);
    }
  }
  return { words, text };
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
  const { words, text } = index(pane);
  const found = locate(text, squeeze(quote));
  if (!found) return false;
  const ranges = new Map();
  for (const word of words) {
    if (word.start + word.length <= found.start || word.start >= found.start + found.length) continue;
    if (!ranges.has(word.node)) {
      ranges.set(word.node, new Range());
      ranges.get(word.node).setStart(word.node, word.offset);
    }
    ranges.get(word.node).setEnd(word.node, word.offset + word.length);
  }
  for (const range of ranges.values()) range.surroundContents(document.createElement("mark"));
  pane.querySelector("mark").scrollIntoView({ block: "center", inline: "nearest" });
  return true;
}
