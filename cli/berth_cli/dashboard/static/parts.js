// Small pieces that several views use.

import { h } from "./dom.js";
import { age, count } from "./format.js";

/** A button that opens the panel on a node, a pod or a reason. */
export const link = (kind, name, text = name) =>
  h("button.link", { type: "button", "data-open": kind, "data-name": name, "data-key": name }, text);

export const pill = (text, tone = "") => h(`span.pill.${tone}`, text);

export const meter = (share) =>
  h("div.meter", { "aria-hidden": true }, h("div", { style: `width: ${100 * Math.min(1, Math.max(0, share || 0))}%` }));

/** The text, with what stands between backticks as code. */
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

export const note = (text) => h("p.note", prose(text));

export const empty = (title, text = "") => h("p.empty", h("strong", title), prose(text));

export const capped = (shown, total) => total > shown && note(`Showing ${count(shown)} of ${count(total)}.`);

export const waitingPods = (pods, now) =>
  h("ul.pods", pods.map(([key, created]) =>
    h("li.row", { "data-key": key }, link("pod", key), h("span.muted.number", age(now - created)))));

export const isRefused = (feed) => feed.state === "forbidden" || feed.state === "rejected";

/** What to show in place of pods that the user may not see. */
export function podsRefused({ user, namespace }) {
  return namespace
    ? empty("Pods are hidden", `${user} may not watch pods in ${namespace}.`)
    : empty("Pods are hidden", `${user} may not watch pods in all namespaces. Try \`berth dashboard -n NAMESPACE\`.`);
}
