// The row of figures at the top.

import { byId, h, render } from "./dom.js";
import { count, partOf, percent, plural, resourceName } from "./format.js";
import { isRefused, meter } from "./parts.js";

const figure = (title, value, remark) => h("div", h("dt.muted", title), h("dd.figure", value), h("dd.muted", remark));
const unknown = (title, ...feeds) => figure(title, "–", feeds.some(isRefused) ? "hidden from you" : "reading…");

export function drawTotals({ feeds, placed, pending, namespace }, nodes, totals) {
  const waiting = pending.count ? `for ${plural(pending.reasons, "reason")}` : "nothing waits";
  render(
    byId("totals"),
    feeds.nodes.hasData ? figure("Nodes", count(nodes.byName.size), health(nodes)) : unknown("Nodes", feeds.nodes),
    feeds.pods.hasData
      ? [figure("Placed pods", count(placed), `in ${namespace || "all namespaces"}`), figure("Pending", count(pending.count), waiting)]
      : [unknown("Placed pods", feeds.pods), unknown("Pending", feeds.pods)],
    ["cpu", "memory"].map((resource) => {
      const title = `${resourceName(resource)} requested`, sum = totals.get(resource);
      if (!feeds.nodes.hasData || !feeds.pods.hasData) return unknown(title, feeds.nodes, feeds.pods);
      if (!sum) return figure(title, "–", "no node offers any");
      return figure(title, [percent(sum[0] / sum[1]), meter(sum[0] / sum[1])], partOf(resource, ...sum));
    }),
  );
}

function health(nodes) {
  const byState = Map.groupBy(nodes.byName.values(), (node) => node.state);
  const amiss = [["NotReady", "NotReady"], ["Cordoned", "cordoned"]]
    .filter(([state]) => byState.has(state))
    .map(([state, word]) => `${count(byState.get(state).length)} ${word}`);
  return amiss.join(", ") || (nodes.byName.size ? "all ready" : "none yet");
}
