// Asks for the figures every second and hands them to the cards.

import { onSubmit } from "./action.js";
import { call, forgetToken, Refusal, setToken } from "./api.js";
import { find, render } from "./dom.js";
import { startExplainForm } from "./explain.js";
import { duration } from "./format.js";
import { showHealth } from "./health.js";
import { showOutbox, startOutbox } from "./outbox.js";
import { dot, note, pill } from "./parts.js";
import { startPurgeForm } from "./purge.js";
import { showRoutes } from "./routes.js";
import { showTraffic } from "./traffic.js";

const pollMillis = 1000;
const main = find("main");
const signIn = find("#sign-in");

function show(stats) {
  setSignedIn(true);
  main.classList.remove("outdated");
  render(find("#connection"), pill("good", dot("good", "Live")));
  render(find("#instance"), `${stats.version} · up ${duration(stats.uptime_seconds)}`);
  showTraffic(stats);
  showRoutes(stats);
  showHealth(stats);
  return showOutbox(stats);
}

function showFailure(error) {
  setSignedIn(true);
  main.classList.add("outdated");
  render(find("#connection"), pill("bad", dot("bad", "No answer")));
  render(find("#alerts"), note("bad", `The figures are not being updated: ${error.message}. Trying again.`));
}

function setSignedIn(signedIn) {
  signIn.hidden = signedIn;
  main.hidden = find("#jumps").hidden = !signedIn;
}

function askForToken() {
  forgetToken();
  setSignedIn(false);
  render(find("#connection"));
  signIn.elements.token.focus();
}

// poll stops when the token is refused; signing in starts it again.
async function poll() {
  try {
    if (!document.hidden) await show((await call("stats")).answer);
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) return askForToken();
    showFailure(error);
  }
  setTimeout(poll, pollMillis);
}

onSubmit(signIn, async ({ token }) => {
  setToken(token.value.trim());
  await call("stats");
  signIn.reset();
  await poll();
});
startExplainForm();
startPurgeForm();
startOutbox();
poll();
