// The control plane: replicas, leaders and failovers.

import { byId, h, render } from "./dom.js";
import { age, plural } from "./format.js";
import { capped, isRefused, note, pill } from "./parts.js";

const ELECTIONS = [["scheduler", "Scheduler"], ["controller", "Controller"]];

const role = (title, remark, pills) => h("li", h("div.row", h("h3", title), h("span.muted", remark)), h("div.pills", pills));

export function drawPlane({ feeds, plane, user, now }) {
  const local = (name) => (plane.processes ?? []).filter((process) => process.role === name);
  const serving = plane.apiServers.filter(([, serves]) => serves).length;
  const nameOf = (address) => local("apiserver").find((process) => process.address === address)?.name ?? address;

  function election([name, title]) {
    const term = plane.leaders[name];
    const others = local(name).filter((process) => process.name !== term?.leader);
    return role(title, term && `term ${term.term} · for ${age(now - term.since)}`, [
      term ? pill(`${term.leader} leads`, "good") : pill("No leader", "bad"),
      others.map((process) => replica(process, "on standby")),
    ]);
  }

  render(
    byId("plane"),
    h("ul.roles",
      feeds.leases.hasData && ELECTIONS.map(election),
      role("API servers", `${serving} of ${plane.apiServers.length} serving`,
        plane.apiServers.map(([address, serves]) =>
          (serves ? pill(`${nameOf(address)} serves`, "good") : pill(`${nameOf(address)} is unavailable`, "bad")))),
      local("etcd").length > 0 && role("etcd", plural(local("etcd").length, "member"),
        local("etcd").map((member) => (member.leader ? pill(`${member.name} leads`, "good") : replica(member, "runs"))))),
    feeds.leases.hasData && failovers(plane, now),
    isRefused(feeds.leases) && note(`Leaders and failovers are hidden: ${user} may not watch Leases in kube-system.`),
    !plane.processes && note("Standbys and etcd's members are known only from a local cluster's own folder."),
  );
}

const replica = ({ name, state }, running) => (state === "running" ? pill(`${name} ${running}`) : pill(`${name} is ${state}`, "bad"));

function failovers({ failovers: latest, failoverCount }, now) {
  return h("div.failovers",
    h("div.row", h("h3", "Failovers"), h("span.muted", `${failoverCount || "none"} since this dashboard started`)),
    h("ul", latest.map((each) =>
      h("li.row", { title: `${each.election}, term ${each.term}` },
        h("span", each.from === each.leader ? `${each.leader} was elected again` : `${each.from} → ${each.leader}`),
        h("span.muted.number", `${age(now - each.since)} ago`)))),
    capped(latest.length, failoverCount));
}
