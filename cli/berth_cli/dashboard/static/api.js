// Asking the dashboard's server, with the token from the link.

const PATIENCE_MS = 5000;

// Unlike a cookie, session storage is for this port alone. It lets a reload work.
let token = sessionStorage.getItem("token") ?? "";

/** Take the token, or a ticket for it, out of the address bar. Returns whether there was one. */
export async function takeKey() {
  const [, kind, key] = location.hash.match(/^#(token|ticket)=([\w-]+)$/) ?? [];
  if (!key) return false;
  history.replaceState(null, "", location.pathname);
  token = kind === "token" ? key : await get("token", "", key, PATIENCE_MS).then((given) => given.token, () => token);
  sessionStorage.setItem("token", token);
  return true;
}

/** Fails with an Error whose `status` is the server's, or is missing if no answer came. */
export const ask = (what, about, patience = PATIENCE_MS) => get(what, about, token, patience);

async function get(what, about, key, patience) {
  const response = await fetch(`api/${what}?${new URLSearchParams({ q: about })}`, {
    headers: { Authorization: `Bearer ${key}` },
    credentials: "omit",
    signal: AbortSignal.timeout(patience),
  });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
