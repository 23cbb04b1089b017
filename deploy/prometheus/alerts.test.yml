# promtool test rules alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: a stale publisher raises one alert, and its followers none
    interval: 1m
    input_series:
      - { series: 'whosit_build_info{instance="p", role="publisher"}', values: 1+0x30 }
      - { series: 'whosit_build_info{instance="f", role="follower"}', values: 1+0x30 }
      - { series: 'whosit_age_seconds{instance="p"}', values: 0+60x30 }
      - { series: 'whosit_age_seconds{instance="f"}', values: 0+60x30 }
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="WhositDirectoryStale", instance="p"}', value: 1 }]

  - name: followers that are cut off, empty or gone are named
    interval: 1m
    input_series:
      - { series: 'whosit_build_info{instance="p", role="publisher"}', values: 1+0x30 }
      - { series: 'whosit_build_info{instance="cut", role="follower"}', values: 1+0x30 }
      - { series: 'whosit_build_info{instance="gone", role="follower"}', values: 1 1 stale }
      - { series: 'whosit_age_seconds{instance="p"}', values: 20+0x30 }
      - { series: 'whosit_age_seconds{instance="cut"}', values: 0+60x30 }
      - { series: 'whosit_ready{instance="empty"}', values: 0+0x30 }
      - { series: 'up{instance="gone"}', values: 1 1 0+0x28 }
      - { series: 'up{instance="not-whosit"}', values: 0+0x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="WhositFollowerStale", instance="cut"}', value: 1 }
          - { labels: '{alertname="WhositNoSnapshot", instance="empty"}', value: 1 }
          - { labels: '{alertname="WhositDown", instance="gone"}', value: 1 }

  - name: holds, rollbacks and failures are each told once
    interval: 1m
    input_series:
      - { series: 'whosit_build_info{instance="p", role="publisher"}', values: 1+0x300 }
      - { series: 'whosit_build_info{instance="f", role="follower"}', values: 1+0x300 }
      - { series: 'whosit_held_changes{instance="p"}', values: 2+0x300 }
      - { series: 'whosit_held_changes{instance="f"}', values: 2+0x300 }
      - { series: 'whosit_rolled_back{instance="p"}', values: 1+0x300 }
      - { series: 'whosit_failing{instance="p", part="config"}', values: 1+0x300 }
      - { series: 'whosit_failing{instance="f", part="config"}', values: 1+0x300 }
      - { series: 'whosit_failing{instance="f", part="update"}', values: 0+0x300 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5h
        exp_samples:
          - { labels: '{alertname="WhositChangesHeld", instance="p"}', value: 1 }
          - { labels: '{alertname="WhositRolledBack", instance="p"}', value: 1 }
          - { labels: '{alertname="WhositFailing"}', value: 1 }
