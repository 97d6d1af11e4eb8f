// Asks the server what has changed, a few times a second, and hands that to the page's parts.

import { ask, pause, takeKey } from "./api.js";
import { drawBinds } from "./binds.js";
import { byId, render } from "./dom.js";
import { drawFailing } from "./failing.js";
import { drawHealth } from "./health.js";
import { drawNodesCard, startNodesCard } from "./nodes-card.js";
import { Nodes, sums } from "./nodes.js";
import { startPanel, syncPanel } from "./panel.js";
import { drawPending, followGangs } from "./pending.js";
import { drawPlane } from "./plane.js";
import { followQueues } from "./queues.js";
import { startSearch } from "./search.js";
import { startTheme } from "./theme.js";
import { drawTotals } from "./totals.js";

const EVERY_MS = 300;
const AFTER_FAILURE_MS = 1000;
const nodes = new Nodes();
let state, totals = new Map();

const drawNodes = () => state && drawNodesCard(state, nodes, totals);

function take(fresh) {
  const feedsChanged = JSON.stringify(fresh.feeds) !== JSON.stringify(state?.feeds);
  state = fresh;
  drawHealth(state);
  if (nodes.take(state.nodes) || feedsChanged) {
    totals = sums(nodes.byName.values());
    drawNodes();
  }
  render(byId("who"), state.namespace ? `${state.user} · ${state.namespace}` : state.user);
  drawTotals(state, nodes, totals);
  drawFailing(state);
  drawPending(state);
  drawBinds(state);
  drawPlane(state);
}

startTheme(drawNodes);
startNodesCard(drawNodes);
startSearch();
startPanel(() => state);
followQueues(() => state);
followGangs(() => state);

for (;;) {
  // A new link may be pasted at any time.
  await takeKey();
  const answer = await ask("state", nodes.revision).catch((error) => error);
  if (answer instanceof Error) {
    // The next answer may be from another run of the server, with revisions of its own.
    nodes.revision = 0;
    drawHealth(state, answer);
  } else take(answer);
  syncPanel();
  await pause(answer instanceof Error ? AFTER_FAILURE_MS : EVERY_MS);
  // A tab that nobody sees asks for nothing.
  if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}
