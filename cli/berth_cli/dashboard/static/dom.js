// Making elements and keeping them up to date. Strings only ever become text nodes or attribute values.

export const byId = (id) => document.getElementById(id);

const SVG = "http://www.w3.org/2000/svg";
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("p.muted", {title: "a"}, "text")`. The attributes are optional, and empty children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = tag === "svg" || tag === "path" ? document.createElementNS(SVG, tag) : document.createElement(tag);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) setAttribute(made, name, value);
  }
  if (classes.length) made.classList.add(...classes.filter(Boolean));
  made.append(...present(children));
  return made;
}

function setAttribute(element, name, value) {
  // The Content-Security-Policy allows styles only this way.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/** Make `parent` show these children, keeping what is there already, with its focus and selected text. */
export function render(parent, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const kind = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
  const spare = Map.groupBy([...parent.childNodes], kind);
  const kept = wanted.map((node) => update(spare.get(kind(node))?.shift(), node));
  for (const node of [...spare.values()].flat()) node.remove();
  const focused = document.activeElement;
  kept.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
  // Moving an element drops its focus.
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

function update(old, fresh) {
  if (!old) return fresh;
  if (old.isEqualNode(fresh)) return old;
  if (old instanceof Text) {
    old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  render(old, [...fresh.childNodes]);
  return old;
}
