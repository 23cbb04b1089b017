# promtool test rules slurm-alerts.test.yml
rule_files: [slurm-alerts.yml]

tests:
  - name: refused tokens and users' mistakes raise nothing
    interval: 1m
    input_series:
      - { series: 'whosit_gateway_requests_total{status="401"}', values: 0+50x30 }
      - { series: 'whosit_gateway_requests_total{status="500"}', values: 0+50x30 }
      - { series: 'whosit_gateway_requests_total{status="503"}', values: 0+1x30 }
      - { series: 'whosit_gateway_age_seconds', values: 20+0x30 }
      - { series: 'whosit_gateway_failing{part="config"}', values: 0+0x30 }
      - { series: 'whosit_accounts_failing', values: 0 1 1 0+0x27 }
      - { series: 'whosit_accounts_held_removals', values: 0+0x30 }
      - { series: 'up{instance="not-whosit"}', values: 0+0x30 }
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []

  - name: each lasting fault is named
    interval: 1m
    input_series:
      - { series: 'whosit_gateway_requests_total{instance="g", status="200"}', values: 0+10x30 }
      - { series: 'whosit_gateway_requests_total{instance="g", status="502"}', values: 0+10x30 }
      - { series: 'whosit_gateway_age_seconds{instance="g"}', values: 0+60x30 }
      - { series: 'whosit_gateway_failing{instance="g", part="config"}', values: 1+0x30 }
      - { series: 'whosit_accounts_failing{instance="a"}', values: 1+0x30 }
      - { series: 'whosit_accounts_held_removals{instance="a"}', values: 12+0x30 }
      - { series: 'whosit_gateway_ready{instance="gone"}', values: 1 1 stale }
      - { series: 'up{instance="gone"}', values: 1 1 0+0x28 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="WhositGatewayUnavailable"}', value: 1 }
          - { labels: '{alertname="WhositGatewayStale", instance="g"}', value: 1 }
          - { labels: '{alertname="WhositGatewayFailing", instance="g"}', value: 1 }
          - { labels: '{alertname="WhositAccountsFailing", instance="a"}', value: 1 }
          - { labels: '{alertname="WhositAccountsHeld", instance="a"}', value: 1 }
          - { labels: '{alertname="WhositSlurmServiceDown", instance="gone"}', value: 1 }
