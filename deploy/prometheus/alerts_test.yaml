# promtool test rules deploy/prometheus/alerts_test.yaml
#
# Each test lists every alert that is firing, so a rule that fires when it should not fails too.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy lab with a standby raises nothing
    interval: 1m
    input_series:
      - {series: 'bursar_leader{job="bursar", instance="a"}', values: 1x400}
      - {series: 'bursar_leader{job="bursar", instance="b"}', values: 0x400}
      - {series: 'bursar_store_up{instance="a"}', values: 1x400}
      - {series: 'bursar_warnings', values: 0x400}
      - {series: 'bursar_engine_up{cluster="main"}', values: 1x400}
      - {series: 'bursar_nodes_held{cluster="main"}', values: 0x400}
      - {series: 'bursar_nodes_failing_in_service{cluster="main"}', values: 0x400}
      - {series: 'bursar_gpus{cluster="main", state="funded"}', values: 60x400}
      - {series: 'bursar_gpus{cluster="main", state="idle"}', values: 32x400}
      - {series: 'bursar_gpus{cluster="main", state="out_of_service"}', values: 8x400}
      - {series: 'bursar_queued_gpus{cluster="main"}', values: 0x400}
      - {series: 'bursar_held_idle_gpus{cluster="main"}', values: 5x400}
      - {series: 'bursar_impact_ratio{cluster="main"}', values: 0.98x400}
      - {series: 'bursar_pass_duration_seconds_bucket{le="0.1"}', values: 0+60x400}
      - {series: 'bursar_pass_duration_seconds_bucket{le="+Inf"}', values: 0+60x400}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 400m, exp_samples: []}

  - name: a failover is quiet, and the loss of both servers is not
    interval: 1m
    input_series:
      - {series: 'bursar_leader{job="bursar", instance="a"}', values: 1 1 stale}
      - {series: 'bursar_leader{job="bursar", instance="b"}', values: 0 0 0 1 1 1 stale}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 5m, exp_samples: []}
      - {expr: *firing, eval_time: 9m, exp_samples: [{labels: '{alertname="BursarHasNoLeader"}', value: 1}]}

  - name: a server in trouble
    interval: 1m
    input_series:
      - {series: 'bursar_leader{job="bursar"}', values: 1x70}
      - {series: 'bursar_store_up{instance="a"}', values: 0x70}
      - {series: 'bursar_engine_up{cluster="main"}', values: 0x70}
      - {series: 'bursar_warnings', values: 1x70}
      - {series: 'bursar_pass_duration_seconds_bucket{le="0.5"}', values: 0+30x70}
      - {series: 'bursar_pass_duration_seconds_bucket{le="2.5"}', values: 0+60x70}
      - {series: 'bursar_pass_duration_seconds_bucket{le="+Inf"}', values: 0+60x70}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="BursarStoreFailing"}', value: 1}
          - {labels: '{alertname="BursarEngineInTrouble"}', value: 1}
          - {labels: '{alertname="BursarPassesSlow"}', value: 1}
          - {labels: '{alertname="BursarNeedsAttention"}', value: 1}

  - name: a mass failure is told at once, and lost availability after an hour
    interval: 1m
    input_series:
      - {series: 'bursar_leader{job="bursar"}', values: 1x70}
      - {series: 'bursar_nodes_failing_in_service{cluster="main"}', values: 7x10 0x59}
      - {series: 'bursar_nodes_held{cluster="main"}', values: 0x10 2x59}
      - {series: 'bursar_gpus{cluster="main", state="funded"}', values: 64x70}
      - {series: 'bursar_gpus{cluster="main", state="out_of_service"}', values: 16x70}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: [{labels: '{alertname="BursarMassFailure"}', value: 1}]}
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="BursarNodeHeld"}', value: 1}
          - {labels: '{alertname="BursarAvailabilityLow"}', value: 1}
    alert_rule_test:
      - alertname: BursarAvailabilityLow
        eval_time: 65m
        exp_alerts:
          - exp_labels: {cluster: main, severity: warning}
            exp_annotations: {summary: 20% of the GPUs of main are out of service.}

  - name: GPUs that are not given out, not delivered or not used
    interval: 1m
    input_series:
      - {series: 'bursar_leader{job="bursar"}', values: 1x370}
      - {series: 'bursar_gpus{cluster="main", state="funded"}', values: 80x370}
      - {series: 'bursar_gpus{cluster="main", state="idle"}', values: 20x370}
      - {series: 'bursar_queued_gpus{cluster="main"}', values: 64x370}
      - {series: 'bursar_held_idle_gpus{cluster="main"}', values: 30x370}
      - {series: 'bursar_impact_ratio{cluster="main"}', values: 0.8x370}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: []}
      - expr: *firing
        eval_time: 365m
        exp_samples:
          - {labels: '{alertname="BursarGpusIdleWhileJobsWait"}', value: 1}
          - {labels: '{alertname="BursarImpactLow"}', value: 1}
          - {labels: '{alertname="BursarHeldGpusIdle"}', value: 1}
