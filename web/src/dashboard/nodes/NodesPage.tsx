import { count, duration } from "../../text/format";
import { Card, Empty, Meter, Table } from "../../ui/parts";
import { getAll } from "../api/client";
import { useLive } from "../api/live";
import type { Measures } from "../api/measures";
import type { Node } from "../api/nodes";
import type { Context } from "../api/server";
import { Clock, Loaded, PageHeading, Relative } from "../shell/page";
import { usePast } from "../shell/period";
import { linkTo, useQuery } from "../shell/route";
import { drainedBy, NodeBadge, NodeCard } from "./NodeCard";

const needsAttention = (node: Node) => node.state !== "up" || node.drain !== null || node.health?.ok === false;

function Attention({ nodes, note }: { nodes: Node[]; note: string | undefined }) {
  return (
    <Card title="Drains and failures" note={note}>
      {nodes.length === 0 ? (
        <p class="good">Every node is in service.</p>
      ) : (
        <Table headings={["Node", "State", "By", "Reason", "When", "#Jobs left"]}>
          {nodes.map((node) => (
            <tr key={node.name}>
              <th scope="row">
                <a href={linkTo("nodes", { node: node.name })}>{node.name}</a>
              </th>
              <td>
                <NodeBadge node={node} />
              </td>
              <td>{drainedBy(node)}</td>
              <td class="prose">{node.drain?.reason ?? "Its health check fails."}</td>
              <td>
                {node.drain?.by ? (
                  <>
                    by <Clock at={node.drain.by} />
                  </>
                ) : (
                  node.drain?.since && <Relative at={node.drain.since} />
                )}
              </td>
              <td class="number">{node.jobs.length}</td>
            </tr>
          ))}
        </Table>
      )}
    </Card>
  );
}

function Cell({ node, chosen }: { node: Node; chosen: boolean }) {
  // A node that is out of service offers no GPUs, but may still be finishing its work.
  const held = node.jobs.length === 0 ? node.gpus_held_by_others : node.gpus - node.idle_gpus;
  return (
    <a
      class={node.state === "up" ? "node" : "node out"}
      href={linkTo("nodes", { node: node.name })}
      aria-current={chosen || undefined}
    >
      <strong title={node.name}>{node.name}</strong>
      <Meter parts={[{ value: held, colour: "series-1" }]} max={node.gpus} />
      <span class="note">{needsAttention(node) ? <NodeBadge node={node} /> : `${held} of ${node.gpus} held`}</span>
    </a>
  );
}

function Racks({ nodes, chosen }: { nodes: Node[]; chosen: Node }) {
  const racks = [...new Set(nodes.map(({ rack }) => rack))];
  return (
    <Card title="All nodes">
      {racks.map((rack) => (
        <div key={rack}>
          {racks.length > 1 && <h3 class="note">{rack ?? "No rack"}</h3>}
          <div class="nodes">
            {nodes
              .filter((node) => node.rack === rack)
              .map((node) => (
                <Cell key={node.name} node={node} chosen={node === chosen} />
              ))}
          </div>
        </div>
      ))}
    </Card>
  );
}

export function NodesPage({ caller, status, cluster }: Context) {
  const name = useQuery().node;
  const live = useLive("nodes", (signal) => getAll<Node>("nodes", { cluster: cluster.name }, signal));
  const repairs = usePast<Measures>("measures", { cluster: cluster.name }, status.window_seconds).value?.repairs;
  const note =
    repairs &&
    `In the last ${duration(status.window_seconds)}, ${count(repairs.automatic, "repair")} needed no person, and ${repairs.by_person} did.`;
  return (
    <>
      <PageHeading
        title="Nodes"
        note={`${count(cluster.nodes, "node")}, with ${count(cluster.gpus.out_of_service, "GPU")} out of service.`}
      />
      <Loaded live={live}>
        {(nodes) => {
          const chosen = nodes.find((node) => node.name === name) ?? nodes.find(needsAttention) ?? nodes[0];
          if (!chosen)
            return (
              <Empty title="No nodes yet">
                The engine has reported none. <code>bursar doctor</code> may say why.
              </Empty>
            );
          return (
            <div class="split">
              <div class="stack">
                <Attention nodes={nodes.filter(needsAttention)} note={note} />
                <Racks nodes={nodes} chosen={chosen} />
              </div>
              <div class="aside">
                <NodeCard key={chosen.name} node={chosen} mayDrain={caller.administrator && !caller.read_only} />
              </div>
            </div>
          );
        }}
      </Loaded>
    </>
  );
}
