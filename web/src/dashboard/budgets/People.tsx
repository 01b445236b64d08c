import { gpuTime } from "../../text/format";
import { Card, Table } from "../../ui/parts";
import type { Report } from "../api/budgets";
import { usePast } from "../shell/period";
import { linkTo } from "../shell/route";

/** Who spent a budget and everything below it. */
export function People({ budget, cluster, period }: { budget: string; cluster: string; period: number }) {
  const rows = usePast<Report>("report", { budget, cluster, by: "person" }, period).value?.rows ?? [];
  const people = rows.filter(({ person }) => person !== null);
  if (people.length === 0) return null;
  return (
    <Card title={`Who spent ${budget}`}>
      <div class="compact">
        <Table headings={["Person", "#Received", "#Free"]}>
          {people
            .sort((left, right) => right.received_gpu_seconds - left.received_gpu_seconds)
            .map(({ person, received_gpu_seconds, free_gpu_seconds }) => (
              <tr key={person}>
                <th scope="row">
                  <a class="quiet" href={linkTo("jobs", { budget, person: person ?? undefined })}>
                    {person}
                  </a>
                </th>
                <td class="number amount">{gpuTime(received_gpu_seconds)}</td>
                <td class="number amount">{gpuTime(free_gpu_seconds)}</td>
              </tr>
            ))}
        </Table>
      </div>
    </Card>
  );
}
