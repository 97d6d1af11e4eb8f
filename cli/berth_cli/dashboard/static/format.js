// Numbers, amounts and times as text.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, maximumFractionDigits: 0, roundingPriority: "morePrecision" });
const BYTES = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

export const count = (number) => whole.format(number);

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Never "0%" for a little, nor "100%" for nearly all. */
export function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  return `${share < 1 ? Math.min(99, Math.round(share * 100)) : Math.round(share * 100)}%`;
}

function unitFor(resource, amount) {
  if (resource === "cpu") return [1000, " CPU"];
  if (!/^(memory|ephemeral-storage|hugepages-.*)$/.test(resource)) return [1, ""];
  const power = Math.floor(Math.log2(amount || 1) / 10);
  return [1024 ** power, ` ${BYTES[power]}`];
}

export function amount(resource, value) {
  const [size, unit] = unitFor(resource, value);
  return short.format(value / size) + unit;
}

export function partOf(resource, part, total) {
  const [size] = unitFor(resource, total);
  const isSmall = resource !== "cpu" && part > 0 && part < size;
  return `${isSmall ? amount(resource, part) : short.format(part / size)} of ${amount(resource, total)}`;
}

const NAMES = new Map(Object.entries({
  cpu: "CPU", memory: "Memory", pods: "Pods", "ephemeral-storage": "Ephemeral storage", "nvidia.com/gpu": "GPU",
}));

export const resourceName = (resource) => NAMES.get(resource) ?? resource;

export function age(seconds) {
  for (const [size, unit] of [[86400, "d"], [3600, "h"], [60, "m"]]) {
    if (seconds >= size) return Math.floor(seconds / size) + unit;
  }
  return `${Math.max(0, seconds)}s`;
}
