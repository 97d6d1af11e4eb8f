// The chart of binds a second.

import { byId, h, render } from "./dom.js";
import { age, count } from "./format.js";
import { empty, isRefused } from "./parts.js";

export function drawBinds({ feeds, binds: { counts, total, window } }) {
  if (isRefused(feeds.pods)) {
    render(byId("binds-sums"));
    return render(byId("binds"), empty("Binds are hidden", "They are counted from pods."));
  }
  const peak = Math.max(0, ...counts), top = roundUp(peak);
  // The chart widens as history gathers.
  const span = [60, 120, window].find((seconds) => counts.length <= seconds);
  const first = span - counts.length + 1;
  const line = counts.map((value, index) => `${first + index},${top - value}`).join(" ");
  const sums = `${count(counts.at(-1) ?? 0)} now · peak ${count(peak)} · ${count(total)} since this dashboard started`;
  render(byId("binds-sums"), sums);
  render(byId("binds"), h("div.chart", { role: "img", "aria-label": `Binds a second: ${sums}` },
    h("div.scale.number", [top, top / 2, 0].map((value) => h("span", count(value)))),
    h("div.plot", h("svg", { viewBox: `1 0 ${span - 1} ${top}`, preserveAspectRatio: "none" },
      h("path.grid", { d: [0, top / 2, top].map((y) => `M1,${y} H${span}`).join(" ") }),
      first > 1 && h("path.before", { d: `M1,0 H${Math.min(first, span)} V${top} H1 Z` }),
      line && [h("path.area", { d: `M${first},${top} ${line} V${top} Z` }), h("path.line", { d: `M${line}` })]),
      first > 0.25 * span && h("p", { style: `width: ${(100 * first) / span}%` }, "Before this dashboard started")),
    h("div.times.row", h("span", `${age(span)} ago`), h("span", "now"))));
}

/** The next round number whose half is whole. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, value)));
  return [2, 4, 6, 8, 10].find((step) => step * power >= value) * power;
}
