// Where each node goes on the map: the largest cells with which all still fit on a screen.

const TITLE = 26;
const NARROWEST_ZONE = 190;
const BETWEEN_ZONES = 14;
const TALLEST = 500;
const TILES = [{ least: 190, height: 104, gap: 12 }, { least: 120, height: 50, gap: 6 }];
const SQUARES = [[36, 4], [26, 3], [19, 3], [14, 2], [10, 2], [9, 1], [8, 1], [7, 1], [6, 1], [5, 1]];

/** Returns `{size, height, titles, cells}`, with the cells in reading order, zone after zone. */
export function layOut(zones, width) {
  const total = zones.reduce((sum, zone) => sum + zone.nodes.length, 0);
  const tiles = TILES.map(({ least, height, gap }) => {
    const across = Math.max(1, Math.min(Math.max(3, total), Math.floor((width + gap) / (least + gap))));
    return { width: Math.floor((width + gap) / across) - gap, height, gap };
  });
  const sizes = [...tiles, ...SQUARES.map(([side, gap]) => ({ width: side, height: side, gap }))];
  // Many zones take room for their titles, whatever the cells' size.
  const allowed = Math.max(TALLEST, 1.5 * flow(zones, width, sizes.at(-1), true).height);
  const size = sizes.find((each) => flow(zones, width, each).height <= allowed) ?? sizes.at(-1);
  const { titles, height } = flow(zones, width, size);
  const cells = titles.flatMap(({ zone, x, y, across }) =>
    zone.nodes.map((node, index) => ({
      node,
      zone,
      x: x + (index % across) * (size.width + size.gap),
      y: y + TITLE + Math.floor(index / across) * (size.height + size.gap),
    })));
  return { size, height, titles, cells };
}

/** Zones run from left to right, and wrap like words. */
function flow(zones, width, size, oneRowEach = false) {
  const most = Math.max(1, Math.floor((width + size.gap) / (size.width + size.gap)));
  let x = 0, y = 0, height = 0;
  const titles = zones.map((zone) => {
    const across = Math.min(most, zone.nodes.length);
    const taken = Math.min(width, Math.max(NARROWEST_ZONE, across * (size.width + size.gap) - size.gap));
    if (x + taken > width) [x, y] = [0, height + BETWEEN_ZONES];
    const rows = oneRowEach ? 1 : Math.ceil(zone.nodes.length / across);
    const title = { zone, x, y, across, width: taken };
    height = Math.max(height, y + TITLE + rows * (size.height + size.gap) - size.gap);
    x += taken + Math.max(size.gap, 12);
    return title;
  });
  return { titles, height };
}

const STEPS = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };

/** The cell to which a key leads from this one; undefined if the key does not move. */
export function neighbour({ cells }, from, key) {
  if (Object.hasOwn(STEPS, key)) return cells[Math.max(0, Math.min(cells.length - 1, cells.indexOf(from) + STEPS[key]))];
  if (key === "PageDown" || key === "PageUp") {
    const firsts = cells.filter((cell) => cell.node === cell.zone.nodes[0]);
    return firsts[firsts.findIndex((cell) => cell.zone === from.zone) + (key === "PageDown" ? 1 : -1)] ?? from;
  }
  if (key !== "ArrowDown" && key !== "ArrowUp") return undefined;
  const beyond = cells.filter((cell) => (key === "ArrowDown" ? cell.y > from.y : cell.y < from.y));
  const distance = (cell) => Math.abs(cell.y - from.y) * 1e4 + Math.abs(cell.x - from.x);
  return beyond.reduce((best, cell) => (distance(cell) < distance(best) ? cell : best), beyond[0] ?? from);
}

export const cellAt = ({ cells, size }, x, y) =>
  cells.find((cell) => x >= cell.x && x < cell.x + size.width + size.gap && y >= cell.y && y < cell.y + size.height + size.gap);
