# For `promtool test rules`: a healthy site fires nothing, and each fault fires its own alert.
rule_files: [../../deploy/alerts.yml]
tests:
  - name: healthy
    interval: 1m
    input_series:
      - {series: 'up{job="suggestry", instance="a"}', values: 1x30}
      - {series: 'suggestry_database_up{instance="a"}', values: 1x30}
      - {series: 'suggestry_release_age_seconds{instance="a", release="r"}', values: 90000x30}
      - {series: 'suggestry_build_lag_seconds{instance="a"}', values: 90000x30}
      - {series: 'suggestry_event_lag_seconds{instance="a"}', values: 0x30}
      - {series: 'suggestry_request_seconds_count{instance="a", route="/v1/popular", status="200"}', values: 0+1000x30}
      - {series: 'suggestry_request_seconds_count{instance="a", route="/v1/popular", status="503"}', values: 0+1x30}
      - {series: 'suggestry_request_seconds_bucket{instance="a", route="/v1/popular", le="0.5"}', values: 0+990x30}
      - {series: 'suggestry_request_seconds_bucket{instance="a", route="/v1/popular", le="+Inf"}', values: 0+1000x30}
      - {series: 'suggestry_lists_total{list="recommendations", outcome="fallback"}', values: 0+100x30}
      - {series: 'suggestry_lists_total{list="search", outcome="empty"}', values: 0+100x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
  - name: faults
    interval: 1m
    input_series:
      - {series: 'up{job="suggestry", instance="a"}', values: 0x30}
      - {series: 'suggestry_database_up{instance="b"}', values: 0x30}
      - {series: 'suggestry_database_up{instance="c"}', values: 1x30}
      - {series: 'suggestry_release_age_seconds{instance="d", release="r"}', values: 700000x30}
      - {series: 'suggestry_build_lag_seconds{instance="d"}', values: 300000x30}
      - {series: 'suggestry_event_lag_seconds{instance="d"}', values: 100x30}
      - {series: 'suggestry_request_seconds_count{instance="d", route="/v1/events", status="503"}', values: 0+10x30}
      - {series: 'suggestry_request_seconds_bucket{instance="d", route="/v1/popular", le="0.5"}', values: 0+80x30}
      - {series: 'suggestry_request_seconds_bucket{instance="d", route="/v1/popular", le="2.5"}', values: 0+100x30}
      - {series: 'suggestry_request_seconds_bucket{instance="d", route="/v1/popular", le="+Inf"}', values: 0+100x30}
      - {series: 'suggestry_lists_total{list="visit", outcome="empty"}', values: 0+100x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SuggestryDown"}', value: 1}
          - {labels: '{alertname="SuggestryDatabaseDown"}', value: 1}
          - {labels: '{alertname="SuggestryNoRelease"}', value: 1}
          - {labels: '{alertname="SuggestryErrors"}', value: 1}
          - {labels: '{alertname="SuggestrySlow"}', value: 1}
          - {labels: '{alertname="SuggestryEmptyLists"}', value: 1}
          - {labels: '{alertname="SuggestryWorkerBehind"}', value: 1}
          - {labels: '{alertname="SuggestryBuildBehind"}', value: 1}
          - {labels: '{alertname="SuggestryReleaseOld"}', value: 1}
