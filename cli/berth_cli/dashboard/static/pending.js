// Pending pods, grouped by reason.

import { byId, h, render } from "./dom.js";
import { count, plural } from "./format.js";
import { empty, isRefused, link, note, pill, podsRefused, waitingPods } from "./parts.js";

export function drawPending(state) {
  const card = byId("pending"), hadFocus = card.contains(document.activeElement);
  render(card, contents(state));
  // The pod that had the focus was placed.
  if (hadFocus && !card.contains(document.activeElement)) byId("pending-title").focus({ preventScroll: true });
}

function contents(state) {
  const { feeds, pending, placed, now } = state;
  if (isRefused(feeds.pods)) return podsRefused(state);
  if (!feeds.pods.hasData) return empty("Reading the pods…");
  if (!pending.count && !placed) return empty("No pods yet", "Start some with `berth apply -f FILE`.");
  if (!pending.count) return empty("Nothing is waiting", "Every pod has a node.");
  const rest = pending.count - pending.groups.reduce((sum, group) => sum + group.count, 0);
  return [
    h("ul.groups", pending.groups.map((group) =>
      h("li", { "data-key": group.reason },
        h("div.row", h("h3", group.reason.split(" · ").map((line) => h("span", line, " "))), pill(plural(group.count, "pod"), "warn")),
        waitingPods(group.pods, now),
        group.count > group.pods.length && h("p.muted", link("reason", group.reason, `and ${count(group.count - group.pods.length)} more`))))),
    rest > 0 && note(`Not shown: ${plural(rest, "pod")} with ${plural(pending.reasons - pending.groups.length, "rarer reason")}. Search finds any pod.`),
  ];
}
