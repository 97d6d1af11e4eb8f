// The scheduler's explanation, in the words of `berth why`, with scores as bars.

import { h } from "./dom.js";
import { count, plural } from "./format.js";
import { meter, note, pill } from "./parts.js";

const TONES = { Placed: "good", Pinned: "good", Fits: "good", Unschedulable: "warn", Held: "warn", WaitsForTurn: "warn", Error: "bad" };

export function explanation(why, nodeLink) {
  if (why.error) return h("p.note", `No explanation: ${why.error}`);
  return [
    h(`div.verdict.${TONES[why.state] ?? ""}`, h("p", h("strong", why.headline)), why.notes.map((text) => h("p.muted", text))),
    advice(why.ownNode),
    scores(why, nodeLink),
    obstacles(why),
    why.preemption && h("p.note", why.preemption),
    advice(why.suggestions),
  ];
}

const advice = ([title, ...lines]) =>
  title && h("section", h("h3", title), h("ul.advice", lines.map((line) => h("li", line.trim()))));

function scores({ scoresTitle, best, selected }, nodeLink) {
  // One scale for all bars, so that their lengths add up as the scores do.
  const longest = Math.max(1, ...best.flatMap((node) => Object.values(node.scores)));
  return best.length > 0 && h("section", h("h3", scoresTitle), best.map(({ name, total, scores: byPlugin }) =>
    h(`div.scores.${name === selected ? "chosen" : ""}`, { role: "group", "aria-label": `Scores of ${name}` },
      h("div.row", h("span", nodeLink(name), name === selected && pill("chosen", "good")), h("strong.number", count(total))),
      h("dl", Object.keys(byPlugin).sort().map((plugin) =>
        [h("dt", plugin), h("dd", meter(byPlugin[plugin] / longest)), h("dd.number", count(byPlugin[plugin]))])))));
}

function obstacles({ obstaclesTitle, obstacles: common, rarer, nodeCount }) {
  return common.length > 0 && h("section",
    h("h3", obstaclesTitle),
    h("ul.meters.warn", common.map(({ reason, nodes, particulars }) =>
      h("li", h("div.row", reason, h("span.muted.number", plural(nodes, "node"))), meter(nodes / nodeCount),
        particulars.map((text) => h("p.muted", text))))),
    rarer > 0 && note(`And ${plural(rarer, "rarer reason")}, which \`berth why -o json\` lists.`));
}
