import { $, notify, post, request } from "./common.js";

async function refresh() {
  $("#freshness").textContent = "Counting the latest reviews…";
  try {
    const html = await (await request("/study/figures")).text();
    const scope = $(".scopes :checked")?.id;
    $("#figures").innerHTML = html; // rendered and escaped by the server
    if (scope) $(`#${scope}`).checked = true;
    $("#freshness").textContent = "Up to date";
  } catch (error) {
    $("#freshness").textContent = error.message;
  }
}

$("#figures").addEventListener("click", async ({ target }) => {
  if (!target.matches(".sort")) return;
  Object.assign(target, { disabled: true, textContent: "Sorting…" });
  await post("/study/sort").catch((error) => notify(error.message));
  await refresh();
});
refresh();
