# Prometheus alerts on the metrics of `gotuner stats --prometheus`. The label run names a job, on all its nodes.
groups:
  - name: gotuner
    rules:
      - alert: GotunerRanksDisagree
        expr: count by (run) (count by (run, fingerprint) (gotuner_communicators)) > 1
        # After a restart under new rules, the nodes report those one after another.
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "Ranks of {{ $labels.run }} have different rules, and can hang or return wrong sums."

      # Replays of a CUDA graph ask no tuner, so a job that captured its calls under the rules is left out.
      - alert: GotunerRulesDoNotHit
        expr: >
          sum by (run) (increase(gotuner_calls_total{decided_by=~"rule|switch"}[15m])) == 0
          and sum by (run) (increase(gotuner_calls_total[15m])) > 0
          and max by (run) (gotuner_rules) > 0
          unless (
            sum by (run) (gotuner_registered_calls_total) > 0
            and sum by (run) (gotuner_calls_total{decided_by=~"rule|switch"}) > 0
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "No rule decides a call of {{ $labels.run }}. Its shapes or sizes may have changed, so tune it again."

      # A fleet's file is measured for many shapes, so the job must also be busy on one that nothing was measured for.
      - alert: GotunerShapeChanged
        expr: >
          count by (run) (gotuner_measured_shape unless on (run, nodes, ranks) gotuner_job_shape) > 0
          and count by (run) (
            increase(gotuner_calls_total{decided_by!="switch"}[15m]) > 0
            unless on (run, nodes, ranks) gotuner_measured_shape
          ) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The rules of {{ $labels.run }} were measured for a shape that it does not have, so tune it again."
      - alert: GotunerReleaseChanged
        expr: max by (run) (gotuner_other_release) > 0
        labels:
          severity: warning
        annotations:
          summary: "The rules of {{ $labels.run }} were measured under another NCCL release, so measure them again."
