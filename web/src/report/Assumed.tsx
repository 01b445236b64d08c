import { count, decimal, duration, HOUR } from "../text/format";
import { Card } from "../ui/parts";
import type { Report, Wait } from "./data";

function amount(times: Wait): string {
  if (!times) return "nothing";
  return times.p50 === times.max
    ? duration(times.max)
    : `${duration(times.p50)} (the median; ${duration(times.max)} at most)`;
}

export function Assumed({ report: { scenario, policies, without_saves } }: { report: Report }) {
  const { assumptions: jobs, warmup } = scenario;
  const cutOff = policies.map(({ name, scores }) => `${decimal(scores.waits.cut_off)} under ${name}`);
  return (
    <Card title="What this assumes">
      <p>
        <strong>Every job resumes after a preemption.</strong> {count(jobs.save_on_signal, "job")} would save on the
        stop signal and lose no work; {decimal(jobs.save_now_and_then)} would go back to a periodic checkpoint. A stop
        holds the GPUs for {amount(jobs.grace)}, and resuming costs {amount(jobs.restart)}.{" "}
        {!without_saves &&
          policies.length === 1 &&
          !scenario.recorded &&
          "A comparison of policies also shows the result if half the long jobs do not save on a signal."}
      </p>
      <p>
        <strong>Left out of every figure:</strong> {warmup > 0 && `the first ${duration(warmup)}, as a warm-up; `}
        {count(jobs.refused, "job")} that could never run, with {decimal(jobs.refused_gpu_seconds / HOUR)} GPU-hours;
        and {count(jobs.without_room, "job")} that would take no room. Free jobs count in occupancy and goodput, and in
        no wait.
      </p>
      <p>
        <strong>Waits cut off at the end:</strong> {cutOff.join(", ")}. Those jobs had not started, and count only the
        time that they had waited, as do jobs that gave up.
      </p>
      <p>
        <strong>People submit the same jobs under every policy,</strong> as real ones would not.{" "}
        {scenario.recorded &&
          "The waits “as it happened” are the only real figures. They include outages, reservations and limits that the replay lacks."}
      </p>
    </Card>
  );
}
