# For `promtool test rules`. Each alert has a board on which it fires and one on which it must not.
rule_files: [../../deploy/prometheus/rules.yaml]
evaluation_interval: 1m

tests:
  - name: throughput and latency
    interval: 1m
    input_series:
      - {series: 'sparsewire_products_total{instance="a", policy="tiled"}', values: 0+3840x10}
      - {series: 'sparsewire_compute_seconds_total{instance="a", policy="tiled"}', values: 0+30x10}
      - {series: 'sparsewire_call_duration_seconds_bucket{instance="a", le="1"}', values: 0+0x10}
      - {series: 'sparsewire_call_duration_seconds_bucket{instance="a", le="101"}', values: 0+60x10}
      - {series: 'sparsewire_call_duration_seconds_bucket{instance="a", le="+Inf"}', values: 0+60x10}
    promql_expr_test:
      - expr: round(instance_kernel:sparsewire_flops:rate5m)
        eval_time: 10m
        exp_samples: [{labels: '{instance="a", policy="tiled"}', value: 256}]
      - expr: round(instance_method:sparsewire_call_duration_seconds:p99_5m)
        eval_time: 10m
        exp_samples: [{labels: '{instance="a"}', value: 100}]

  - name: a board that is down, one that restarted, and another service of the same job
    interval: 1m
    input_series:
      - {series: 'up{job="pods", instance="down"}', values: 1 1 0x60}
      - {series: 'sparsewire_server_info{job="pods", instance="down"}', values: 1 1 stale}
      - {series: 'up{job="pods", instance="restarted"}', values: 1x59 0}
      - {series: 'sparsewire_server_info{job="pods", instance="restarted"}', values: 1x59 stale}
      - {series: 'up{job="pods", instance="database"}', values: 1 1 0x60}
    alert_rule_test:
      - alertname: SparsewireDown
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: critical, job: pods, instance: down}
            exp_annotations: {summary: down does not respond to Prometheus.}

  - name: slow vectors count only on silicon, and with enough samples
    interval: 1m
    input_series:
      - series: sparsewire_speedup_ratio_bucket{instance="slow", emulated="false", operation="plan", backend="rvv", policy="tiled", type="f32", le="0.9"}
        values: 0+2x60
      - series: sparsewire_speedup_ratio_bucket{instance="slow", emulated="false", operation="plan", backend="rvv", policy="tiled", type="f32", le="2"}
        values: 0+2x60
      - series: sparsewire_speedup_ratio_bucket{instance="slow", emulated="false", operation="plan", backend="rvv", policy="tiled", type="f32", le="+Inf"}
        values: 0+2x60
      - series: sparsewire_speedup_ratio_count{instance="slow", emulated="false", operation="plan", backend="rvv", policy="tiled", type="f32"}
        values: 0+2x60
      - series: sparsewire_speedup_ratio_bucket{instance="fast", emulated="false", operation="plan", backend="rvv", policy="tiled", type="f32", le="0.9"}
        values: 0+0x60
      - series: sparsewire_speedup_ratio_bucket{instance="fast", emulated="false", operation="plan", backend="rvv", policy="tiled", type="f32", le="2"}
        values: 0+2x60
      - series: sparsewire_speedup_ratio_bucket{instance="fast", emulated="false", operation="plan", backend="rvv", policy="tiled", type="f32", le="+Inf"}
        values: 0+2x60
      - series: sparsewire_speedup_ratio_count{instance="fast", emulated="false", operation="plan", backend="rvv", policy="tiled", type="f32"}
        values: 0+2x60
      - series: sparsewire_speedup_ratio_bucket{instance="qemu", emulated="true", operation="plan", backend="rvv", policy="tiled", type="f32", le="0.9"}
        values: 0+2x60
      - series: sparsewire_speedup_ratio_bucket{instance="qemu", emulated="true", operation="plan", backend="rvv", policy="tiled", type="f32", le="2"}
        values: 0+2x60
      - series: sparsewire_speedup_ratio_bucket{instance="qemu", emulated="true", operation="plan", backend="rvv", policy="tiled", type="f32", le="+Inf"}
        values: 0+2x60
      - series: sparsewire_speedup_ratio_count{instance="qemu", emulated="true", operation="plan", backend="rvv", policy="tiled", type="f32"}
        values: 0+2x60
      - series: sparsewire_speedup_ratio_bucket{instance="rare", emulated="false", operation="plan", backend="rvv", policy="tiled", type="f32", le="0.9"}
        values: 0+0.1x60
      - series: sparsewire_speedup_ratio_bucket{instance="rare", emulated="false", operation="plan", backend="rvv", policy="tiled", type="f32", le="2"}
        values: 0+0.1x60
      - series: sparsewire_speedup_ratio_bucket{instance="rare", emulated="false", operation="plan", backend="rvv", policy="tiled", type="f32", le="+Inf"}
        values: 0+0.1x60
      - series: sparsewire_speedup_ratio_count{instance="rare", emulated="false", operation="plan", backend="rvv", policy="tiled", type="f32"}
        values: 0+0.1x60
      - series: sparsewire_speedup_ratio_bucket{instance="benchmarked", emulated="false", backend="rvv", selection="forced", le="0.9"}
        values: 0+2x60
      - series: sparsewire_speedup_ratio_bucket{instance="benchmarked", emulated="false", backend="rvv", selection="forced", le="+Inf"}
        values: 0+2x60
      - series: sparsewire_speedup_ratio_count{instance="benchmarked", emulated="false", backend="rvv", selection="forced"}
        values: 0+2x60
    alert_rule_test:
      - alertname: SparsewireVectorSlowerThanScalar
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, instance: slow, emulated: "false", operation: plan, policy: tiled, type: f32}
            exp_annotations:
              summary: >-
                The RVV policy tiled is slower than scalar code for f32 plan on slow. Run
                `sparsewire tune --server` on it.

  - name: faults and refusals, but not callers' mistakes
    interval: 1m
    input_series:
      - {series: 'sparsewire_calls_total{instance="broken", status="OK"}', values: 0+95x20}
      - {series: 'sparsewire_calls_total{instance="broken", status="INTERNAL"}', values: 0+5x20}
      - {series: 'sparsewire_calls_total{instance="busy", status="OK"}', values: 0+80x20}
      - {series: 'sparsewire_calls_total{instance="busy", status="UNAVAILABLE"}', values: 0+20x20}
      - {series: 'sparsewire_calls_total{instance="misused", status="INTERNAL"}', values: 0+0x20}
      - {series: 'sparsewire_calls_total{instance="misused", status="UNAVAILABLE"}', values: 0+0x20}
      - {series: 'sparsewire_calls_total{instance="misused", status="INVALID_ARGUMENT"}', values: 0+50x20}
    alert_rule_test:
      - alertname: SparsewireFaults
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: broken}
            exp_annotations: {summary: "Over 1% of calls fail inside broken. Its log names the cause."}
      - alertname: SparsewireRefusingCalls
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: busy}
            exp_annotations: {summary: "busy rejects over 10% of calls, as busy or too large."}

  - name: saturation that lasts, but not a burst
    interval: 1m
    input_series:
      - {series: 'sparsewire_queued_calls{instance="queued"}', values: 40+0x30}
      - {series: 'sparsewire_queued_calls_limit{instance="queued"}', values: 64+0x30}
      - {series: 'sparsewire_open_calls{instance="crowded"}', values: 250+0x30}
      - {series: 'sparsewire_open_calls_limit{instance="crowded"}', values: 256+0x30}
      - {series: 'sparsewire_queued_calls{instance="burst"}', values: 0+0x25 64+0x4}
      - {series: 'sparsewire_queued_calls_limit{instance="burst"}', values: 64+0x30}
      - {series: 'sparsewire_memory_reserved_bytes{instance="full"}', values: 95+0x30}
      - {series: 'sparsewire_memory_limit_bytes{instance="full"}', values: 100+0x30}
      - {series: 'sparsewire_memory_reserved_bytes{instance="burst"}', values: 0+0x22 100+0x7}
      - {series: 'sparsewire_memory_limit_bytes{instance="burst"}', values: 100+0x30}
    alert_rule_test:
      - alertname: SparsewireSaturated
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: queued}
            exp_annotations: {summary: "Calls are queueing on queued. Add a board, or memory."}
          - exp_labels: {severity: warning, instance: crowded}
            exp_annotations: {summary: "Calls are queueing on crowded. Add a board, or memory."}
      - alertname: SparsewireMemoryFull
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: full}
            exp_annotations: {summary: "Over 90% of the memory budget of full is reserved."}
