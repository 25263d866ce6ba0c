# Cases for `promtool test rules`. Each run has one fault or none.
rule_files: [../../../configs/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'gotuner_communicators{run="split",instance="a",fingerprint="1"}', values: 8x60}
      - {series: 'gotuner_communicators{run="split",instance="b",fingerprint="2"}', values: 8x60}
      - {series: 'gotuner_communicators{run="well",instance="a",fingerprint="3"}', values: 8x60}
      - {series: 'gotuner_communicators{run="well",instance="b",fingerprint="3"}', values: 8x60}

      - {series: 'gotuner_other_release{run="upgraded",instance="a"}', values: 1x60}
      - {series: 'gotuner_other_release{run="well",instance="a"}', values: 0x60}

      - {series: 'gotuner_rules{run="well"}', values: 2x60}
      - {series: 'gotuner_calls_total{run="well",decided_by="rule"}', values: 0+100x60}
      - {series: 'gotuner_calls_total{run="well",decided_by="nccl"}', values: 0+100x60}

      - {series: 'gotuner_rules{run="resized"}', values: 2x60}
      - {series: 'gotuner_calls_total{run="resized",decided_by="rule"}', values: 0+100x10 1000x50}
      - {series: 'gotuner_calls_total{run="resized",decided_by="nccl"}', values: 0+100x60}
      - {series: 'gotuner_registered_calls_total{run="resized"}', values: 0x60}

      - {series: 'gotuner_rules{run="ended"}', values: 2x60}
      - {series: 'gotuner_calls_total{run="ended",decided_by="rule"}', values: 500x60}

      - {series: 'gotuner_rules{run="only watched"}', values: 0x60}
      - {series: 'gotuner_calls_total{run="only watched",decided_by="rule"}', values: 0x60}
      - {series: 'gotuner_calls_total{run="only watched",decided_by="nccl"}', values: 0+100x60}

      - {series: 'gotuner_rules{run="graphs"}', values: 2x60}
      - {series: 'gotuner_calls_total{run="graphs",decided_by="rule"}', values: 500x60}
      - {series: 'gotuner_calls_total{run="graphs",decided_by="nccl"}', values: 0+100x60}
      - {series: 'gotuner_registered_calls_total{run="graphs"}', values: 500x60}

      - {series: 'gotuner_communicators{run="restarted",instance="a",fingerprint="1"}', values: 8x27 stale}
      - {series: 'gotuner_communicators{run="restarted",instance="b",fingerprint="1"}', values: 8x30 stale}
      - {series: 'gotuner_communicators{run="restarted",instance="a",fingerprint="2"}', values: _x29 8x30}

      - {series: 'gotuner_rules{run="switched"}', values: 2x60}
      - {series: 'gotuner_calls_total{run="switched",decided_by="rule"}', values: 500x60}
      - {series: 'gotuner_calls_total{run="switched",decided_by="switch"}', values: 0+100x60}

      - {series: 'gotuner_measured_shape{run="rescaled",nodes="8",ranks="8"}', values: 1x60}
      - {series: 'gotuner_job_shape{run="rescaled",nodes="16",ranks="16"}', values: 1x60}
      - {series: 'gotuner_calls_total{run="rescaled",nodes="16",ranks="16",decided_by="nccl"}', values: 0+100x60}
      - {series: 'gotuner_measured_shape{run="fleet",nodes="8",ranks="8"}', values: 1x60}
      - {series: 'gotuner_measured_shape{run="fleet",nodes="16",ranks="16"}', values: 1x60}
      - {series: 'gotuner_job_shape{run="fleet",nodes="16",ranks="16"}', values: 1x60}
      - {series: 'gotuner_calls_total{run="fleet",nodes="16",ranks="16",decided_by="rule"}', values: 0+100x60}

    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 30m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertname="GotunerRanksDisagree",alertstate="firing",run="split",severity="critical"}'}
          - {value: 1, labels: 'ALERTS{alertname="GotunerReleaseChanged",alertstate="firing",run="upgraded",severity="warning"}'}
          - {value: 1, labels: 'ALERTS{alertname="GotunerShapeChanged",alertstate="firing",run="rescaled",severity="warning"}'}
      - expr: ALERTS{alertstate="firing",alertname="GotunerRulesDoNotHit"}
        eval_time: 55m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertname="GotunerRulesDoNotHit",alertstate="firing",run="resized",severity="warning"}'}
