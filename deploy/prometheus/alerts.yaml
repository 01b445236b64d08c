# Alert rules for bursar. They expect its scrape job to be called "bursar". alerts_test.yaml tests each one.
groups:
  - name: bursar-server
    rules:
      - alert: BursarHasNoLeader
        expr: absent(bursar_leader{job="bursar"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No bursar server is scheduling. Running jobs go on, and none starts.

      - alert: BursarStoreFailing
        expr: bursar_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The store of {{ $labels.instance }} is failing, so new work is refused. Check its disk or database.

      - alert: BursarEngineInTrouble
        expr: bursar_engine_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The engine of {{ $labels.cluster }} is in trouble. `bursar status` says why.

      - alert: BursarPassesSlow
        expr: histogram_quantile(0.99, rate(bursar_pass_duration_seconds_bucket[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Scheduling passes take over half a second, and requests wait behind them.

      - alert: BursarNeedsAttention
        expr: bursar_warnings > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "`bursar status` has had a warning for an hour."

  - name: bursar-measures
    rules:
      - alert: BursarMassFailure
        expr: bursar_nodes_failing_in_service > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value }} nodes of {{ $labels.cluster }} fail their check and stay in service, since too many are out.
            Look for a shared cause, or a fault in the check.

      - alert: BursarNodeHeld
        expr: bursar_nodes_held > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Nodes of {{ $labels.cluster }} are held for a person. `bursar nodes` says which, and why.

      - alert: BursarAvailabilityLow
        expr: sum by (cluster) (bursar_gpus{state="out_of_service"}) / sum by (cluster) (bursar_gpus) > 0.1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the GPUs of {{ $labels.cluster }} are out of service."

      - alert: BursarGpusIdleWhileJobsWait
        expr: >-
          sum by (cluster) (bursar_gpus{state="idle"}) / sum by (cluster) (bursar_gpus) > 0.1
          and on (cluster) bursar_queued_gpus > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the GPUs of {{ $labels.cluster }} are idle while jobs wait.
            `bursar jobs` gives each one's reason.

      - alert: BursarImpactLow
        expr: bursar_impact_ratio < 0.9
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: >-
            Budgets on {{ $labels.cluster }} received {{ $value | humanizePercentage }} of the time owed to them.
            `bursar report` says which fell short.

      - alert: BursarHeldGpusIdle
        expr: sum by (cluster) (bursar_held_idle_gpus) / sum by (cluster) (bursar_gpus) > 0.2
        for: 1h
        labels: {severity: info}
        annotations:
          summary: >-
            Jobs hold {{ $value | humanizePercentage }} of the GPUs of {{ $labels.cluster }} and leave them idle.
            `bursar utilization` says whose.
