// Saying whether the page is live, and if not, why.

import { byId, h, render } from "./dom.js";
import { prose } from "./parts.js";

const STALE = "What you see may be out of date. The page recovers by itself.";

/** `error` is that of the latest request, and `state` the latest answer. Either may be missing. */
function problemOf(state, error) {
  if (error?.status === 401) {
    return { word: "Locked", title: "This page has no valid key.", text: "Open the link that `berth dashboard` printed. Each run has a new one.", hides: true };
  }
  if (error) return { word: "Offline", title: "Lost the dashboard's server.", text: `Is \`berth dashboard\` still running? ${STALE}` };
  const feedIn = (wanted) => Object.values(state.feeds).find((feed) => feed.state === wanted);
  const rejected = feedIn("rejected"), lost = feedIn("lost");
  if (rejected) {
    return { word: "Refused", title: "The cluster no longer accepts your credential.", text: "It was revoked or has expired. Ask for another.", detail: rejected.message, hides: true };
  }
  return lost && { word: "Reconnecting", title: "Lost the cluster.", text: STALE, detail: lost.message };
}

export function drawHealth(state, error) {
  const problem = problemOf(state, error), main = document.querySelector("main");
  const isLoading = !problem && Object.values(state.feeds).some((feed) => feed.state === "loading");
  byId("link").className = `pill ${problem ? "bad" : isLoading ? "" : "good"}`;
  render(byId("link"), problem?.word ?? (isLoading ? "Reading" : "Live"));
  document.title = problem ? `${problem.word} · Berth` : "Berth";
  main.hidden = !state || Boolean(problem?.hides);
  main.classList.toggle("stale", Boolean(problem));
  for (const place of ["health", "panel-health"]) {
    render(byId(place), problem && h("div.banner",
      h("p", h("strong", problem.title), " ", prose(problem.text)),
      // Its wording changes from try to try, which a screen reader would read out each time.
      problem.detail && h("p.muted", { "aria-live": "off" }, prose(problem.detail))));
  }
}
