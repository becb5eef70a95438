import { $, post } from "./common.js";

async function signIn() {
  const secret = location.hash.slice(1);
  if (!secret) return;
  history.replaceState(null, "", "/signin");
  $("#message").textContent = "Signing you in…";
  try {
    await post("/signin", { secret });
    location.replace("/");
  } catch (error) {
    $("#message").textContent = error.message;
  }
}

addEventListener("hashchange", signIn);
signIn();
