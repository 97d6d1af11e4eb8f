// The page's copy of the nodes, by zone, kept up to date from the server's changes.

const MOST_ZONES = 30;
const natural = new Intl.Collator("en", { numeric: true }).compare;

export class Nodes {
  revision = 0;
  byName = new Map();
  /** Each is `{name, nodes}`. The array is replaced whenever a node comes, goes or changes zone. */
  zones = [];

  /** Returns whether anything changed. */
  take({ revision, whole, rows }) {
    let moved = whole;
    if (whole) this.byName.clear();
    for (const [name, zone, state, pods, amounts] of rows) {
      const node = this.byName.get(name) ?? { name };
      moved ||= node.zone !== zone;
      this.byName.set(name, Object.assign(node, { zone, state, pods, amounts }));
    }
    if (moved) this.zones = byZone([...this.byName.values()]);
    this.revision = revision;
    return whole || rows.length > 0;
  }
}

function byZone(nodes) {
  nodes.sort((a, b) => natural(a.name, b.name));
  const zones = [...Map.groupBy(nodes, (node) => node.zone)]
    .sort(([a], [b]) => !a - !b || natural(a, b))
    .map(([name, members]) => ({ name: name || "No zone", nodes: members }));
  if (zones.length > MOST_ZONES) {
    const rest = zones.splice(MOST_ZONES - 1);
    zones.push({ name: `${rest.length} more zones`, nodes: rest.flatMap((zone) => zone.nodes) });
  }
  return zones;
}

/** For each resource, `[requested, allocatable]` over these nodes. */
export function sums(nodes) {
  const found = new Map();
  for (const { amounts } of nodes) {
    for (const resource in amounts) {
      const sum = found.get(resource) ?? found.set(resource, [0, 0]).get(resource);
      sum[0] += amounts[resource][0];
      sum[1] += amounts[resource][1];
    }
  }
  return found;
}
