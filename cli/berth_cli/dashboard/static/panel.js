// The panel: opening, closing, going back, and keeping its subject up to date.

import { ask, pause } from "./api.js";
import { nodeDetails, podDetails, reasonDetails } from "./details.js";
import { byId, render } from "./dom.js";
import { empty } from "./parts.js";

const EVERY_MS = 700;
const WHY_PATIENCE_MS = 40000;
const WHY_RETRY_MS = 3000;
const KINDS = { node: ["Node", nodeDetails], pod: ["Pod", podDetails], reason: ["Pending pods", reasonDetails] };
const panel = byId("panel"), body = byId("panel-body");
// The subjects opened one from another. The last is on show.
let trail = [];
let pageState;

export function openPanel(kind, name) {
  if (!panel.open) trail = [];
  trail.push({ kind, name });
  show();
}

export function startPanel(getState) {
  pageState = getState;
  document.addEventListener("click", ({ target }) => {
    const opener = target.closest("[data-open]");
    if (opener) openPanel(opener.dataset.open, opener.dataset.name);
    else if (target.closest("[data-again]")) explain(trail.at(-1));
    else if (target === panel || target === byId("panel-close")) panel.close();
  });
  byId("panel-back").addEventListener("click", () => {
    trail.pop();
    const { kind, name } = trail.pop();
    openPanel(kind, name);
  });
}

const isShown = (subject) => panel.open && trail.at(-1) === subject;

async function show() {
  const subject = trail.at(-1);
  byId("panel-kind").textContent = KINDS[subject.kind][0];
  byId("panel-title").textContent = subject.name;
  byId("panel-back").hidden = trail.length < 2;
  body.replaceChildren();
  if (!panel.open) panel.showModal();
  byId("panel-title").focus();
  while (isShown(subject)) {
    await refresh(subject);
    await pause(EVERY_MS);
  }
}

async function refresh(subject) {
  try {
    subject.found = await ask(subject.kind, subject.name);
  } catch (error) {
    // With no answer, what is on show stays, and the banner says why.
    if (!error.status) return;
    subject.found = null;
  }
  // An answer costs the scheduler real work, so it is not asked on every refresh.
  const standing = JSON.stringify(subject.found?.standing);
  if (standing && !subject.isAsking && (standing !== subject.standing || subject.retryAt < Date.now())) {
    if (standing !== subject.standing) subject.why = null;
    subject.standing = standing;
    explain(subject);
  }
  draw(subject);
}

async function explain(subject) {
  if (subject.isAsking) return;
  Object.assign(subject, { isAsking: true, retryAt: Infinity });
  draw(subject);
  try {
    subject.why = await ask("why", subject.name, WHY_PATIENCE_MS);
  } catch (error) {
    subject.why = { error: error.status ? error.message : "the dashboard's server does not answer" };
    if (error.status !== 403) subject.retryAt = Date.now() + WHY_RETRY_MS;
  }
  subject.isAsking = false;
  draw(subject);
}

function draw(subject) {
  if (!isShown(subject)) return;
  const { kind, found } = subject;
  render(body, found ? KINDS[kind][1](found, pageState(), subject) : empty(`This ${kind} is gone`, "Or it is hidden from you."));
  if (!panel.contains(document.activeElement)) byId("panel-title").focus();
}
