import type { Palette } from "../../charts/palette";
import { count, percent, timestamp, words } from "../../text/format";
import type { Run } from "../../timeline/model";
import { Badge, Card, Facts, Swatch, Table, type Tone } from "../../ui/parts";
import { send } from "../api/client";
import { useNow } from "../api/live";
import type { Node, NodeState } from "../api/nodes";
import { type Entered, Field, FormDialog, Opens } from "../shell/FormDialog";
import { Clock, JobLink, Relative } from "../shell/page";
import type { Tenants } from "./tenants";

const NODE_TONES: Record<NodeState, Tone> = {
  up: "good",
  draining: "warn",
  drained: "warn",
  repairing: "accent",
  held: "bad",
  down: "bad",
};

export const needsAttention = (node: Node) => node.state !== "up" || node.drain !== null || node.health?.ok === false;

export function NodeBadge({ node }: { node: Node }) {
  if (node.state === "up" && node.drain?.by) return <Badge tone="accent">drain planned</Badge>;
  return <Badge tone={NODE_TONES[node.state]}>{node.state === "held" ? "needs a person" : node.state}</Badge>;
}

export function drainedBy({ drain }: Node): string | null {
  return drain && (drain.person ?? words(drain.source));
}

function Drain({ name }: { name: string }) {
  const drain = (entered: Entered) =>
    send("POST", `nodes/${encodeURIComponent(name)}/drain`, {
      reason: entered("reason"),
      by: entered("by") ? new Date(entered("by")).toISOString() : undefined,
    });
  return (
    <Opens label="Drain">
      {(onClose) => (
        <FormDialog
          title={`Drain ${name}`}
          note="It takes no new work, and empties as protections end."
          action="Drain it"
          onSubmit={drain}
          onClose={onClose}
        >
          <Field label="Reason" name="reason" required />
          <Field
            label="Empty by"
            name="by"
            type="datetime-local"
            max="9999-12-31T00:00"
            hint="Optional. Until then it takes work that is short enough."
          />
        </FormDialog>
      )}
    </Opens>
  );
}

function Undrain({ name }: { name: string }) {
  const undrain = () => send("POST", `nodes/${encodeURIComponent(name)}/undrain`, {});
  return (
    <Opens label="Undrain">
      {(onClose) => (
        <FormDialog title={`Return ${name} to service?`} action="Undrain it" onSubmit={undrain} onClose={onClose} />
      )}
    </Opens>
  );
}

function Running({ runs, palette }: { runs: Run[]; palette: Palette }) {
  const now = useNow();
  if (runs.length === 0) return null;
  return (
    <Table headings={["Running", "#GPUs", "#Protected until"]}>
      {runs.map((run) => (
        <tr key={run.job}>
          <th scope="row" class="nowrap">
            <Swatch colour={palette.colourOf(run.budget)} />
            <JobLink id={Number(run.job)} name={run.name} />
          </th>
          <td class="number">{run.gpusPerNode}</td>
          <td class="number">
            {run.protectedUntil > now ? (
              <Clock at={timestamp(run.protectedUntil)} />
            ) : (
              <span class="muted">preemptible</span>
            )}
          </td>
        </tr>
      ))}
    </Table>
  );
}

export function NodeCard({ node, tenants, mayDrain }: { node: Node; tenants: Tenants; mayDrain: boolean }) {
  const { name, drain, health } = node;
  const runs = [...new Set(tenants.onGpus.get(name))].filter((run) => run !== undefined);
  const links = (ids: number[]) =>
    ids.length > 0 && (
      <span class="row">
        {ids.map((id) => (
          <JobLink id={id} />
        ))}
      </span>
    );
  const check = health?.checked_at && (
    <>
      {health.ok ? "passed" : <strong class="bad">failed</strong>} <Relative at={health.checked_at} />
    </>
  );
  return (
    <Card
      title={name}
      actions={
        mayDrain && (
          <>
            {drain && <Undrain name={name} />}
            {drain?.source !== "operator" && <Drain name={name} />}
          </>
        )
      }
    >
      <Facts
        facts={[
          ["State", <NodeBadge node={node} />],
          ["GPUs", `${node.gpus}${node.gpu_type ? ` × ${node.gpu_type}` : ""}, ${node.idle_gpus} idle`],
          ["Held by others", node.gpus_held_by_others > 0 && count(node.gpus_held_by_others, "GPU")],
          ["Rack", node.rack],
          ["Utilization", node.utilization === null ? "not measured" : percent(node.utilization, 0)],
          ["Other jobs", links(node.jobs.filter((id) => !runs.some(({ job }) => job === `${id}`)))],
          ["Booked for", links(node.booked_for)],
          ["Drained by", drainedBy(node)],
          ["Reason", drain?.reason],
          ["Empty by", drain?.by && <Clock at={drain.by} />],
          ["Health check", check || (health ? "not run yet" : "none is set up")],
          ["Repairs tried", health?.repairs ? health.repairs : null],
        ]}
      />
      <Running runs={runs} palette={tenants.palette} />
      {health?.output && (
        <pre class="log" tabIndex={0}>
          {health.output}
        </pre>
      )}
    </Card>
  );
}
