export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

const UNREACHABLE = "The server cannot be reached. Keep this page open and try again.";

// Resolves to the response, or throws an error whose message is fit to show.
export async function request(url, options) {
  const response = await fetch(url, options).catch(() => null);
  if (response?.ok) return response;
  const body = await response?.json().catch(() => null);
  throw new Error(body?.error ?? UNREACHABLE);
}

export async function post(url, body = {}, options = {}) {
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": $("meta[name=csrf]").content };
  return (await request(url, { method: "POST", headers, body: JSON.stringify(body), ...options })).json();
}

let noticeTimer;
export function notify(message) {
  Object.assign($("#notice"), { textContent: message, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => ($("#notice").hidden = true), 4000);
}

// The next match-up can look just like this one, so it opens with a word on what happened.
export async function goToNext(message = "") {
  const { url } = await post("/next");
  sessionStorage.setItem("notice", url.startsWith("/review/") ? message : "");
  location.assign(url);
}

// While the action runs the button is disabled, so that a double click does it once.
export function onClick(button, action, report = notify) {
  button?.addEventListener("click", async () => {
    button.disabled = true;
    try {
      await action();
    } catch (error) {
      report(error.message);
    } finally {
      button.disabled = false;
    }
  });
}

onClick($("[data-next]"), goToNext);
onClick($("#sign-out"), async () => {
  await post("/signout");
  location.assign("/signin");
});
if (sessionStorage.getItem("notice")) notify(sessionStorage.getItem("notice"));
sessionStorage.removeItem("notice");
if (location.search === "?finished") $("#finished").hidden = false;
