# SPDX-License-Identifier: GPL-2.0-only
rule_files:
  - ../../units/metrics/buildid-statd.rules.yml

tests:
  - name: a JIT's shared memory fires nothing, even when it fills the file table
    interval: 1m
    input_series:
      - {series: 'buildid_statd_up{instance="a"}', values: 1+0x120}
      - {series: 'buildid_statd_mmaps_total{instance="a"}', values: 0+1010x120}
      - {series: 'buildid_statd_faults_total{instance="a"}', values: 0+1000x120}
      - {series: 'buildid_statd_missing_total{instance="a",reason="shared-memory"}', values: 0+900x120}
      - {series: 'buildid_statd_missing_total{instance="a",reason="unknown"}', values: 0+100x120}
      - {series: 'buildid_statd_missing_total{instance="a",reason="page-not-cached"}', values: 0+0x120}
      - {series: 'buildid_statd_dropped_total{instance="a",kind="files"}', values: 0+100x120}
      - {series: 'buildid_statd_dropped_total{instance="a",kind="evicted"}', values: 0+100x120}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 2h, exp_samples: []}

  - name: nor does it hide real faults
    interval: 1m
    input_series:
      - {series: 'buildid_statd_mmaps_total{instance="a"}', values: 0+10100x120}
      - {series: 'buildid_statd_missing_total{instance="a",reason="shared-memory"}', values: 0+10000x120}
      - {series: 'buildid_statd_missing_total{instance="a",reason="page-not-cached"}', values: 0+4x120}
      - {series: 'buildid_statd_missing_total{instance="a",reason="note-out-of-reach"}', values: 0+1x120}
    alert_rule_test:
      - eval_time: 2h
        alertname: BuildIdsMissing
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: 5% of the file mappings on a lost their build ID.
              description: The files have one. See 'buildidctl files', and repair recordings with 'buildidctl fix'.

  - name: a selftest, a small share and one burst of losses fire nothing
    interval: 1m
    input_series:
      - {series: 'buildid_statd_mmaps_total{instance="quiet"}', values: 0+0x80 4+0x40}
      - {series: 'buildid_statd_missing_total{instance="quiet",reason="shared-memory"}', values: 0+0x120}
      - {series: 'buildid_statd_missing_total{instance="quiet",reason="page-not-cached"}', values: 0+0x80 3+0x40}
      - {series: 'buildid_statd_lost_records_total{instance="quiet"}', values: 0+0x80 5000+0x40}
      - {series: 'buildid_statd_mmaps_total{instance="busy"}', values: 0+1000x120}
      - {series: 'buildid_statd_missing_total{instance="busy",reason="shared-memory"}', values: 0+0x120}
      - {series: 'buildid_statd_missing_total{instance="busy",reason="page-not-cached"}', values: 0+5x120}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 2h, exp_samples: []}

  - name: each other alert fires for its own machine
    interval: 1m
    input_series:
      - {series: 'buildid_statd_up{instance="down"}', values: 1+0x100 0+0x20}
      - {series: 'buildid_statd_lost_records_total{instance="lossy"}', values: 0+7x120}
      - {series: 'buildid_statd_dropped_total{instance="full",kind="events"}', values: 0+1x120}
      - {series: 'buildid_statd_mmaps_total{instance="gone"}', values: 0+100x120}
      - {series: 'buildid_statd_missing_total{instance="gone",reason="shared-memory"}', values: 0+0x120}
      - {series: 'buildid_statd_missing_total{instance="gone",reason="file-gone"}', values: 0+2x120}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="BuildIdStatdDown",instance="down"}', value: 1}
          - {labels: '{alertname="PerfRecordsLost",instance="lossy"}', value: 1}
          - {labels: '{alertname="BuildIdStatdEventTableFull",instance="full"}', value: 1}
          - {labels: '{alertname="BuildIdsUnrecovered",instance="gone"}', value: 1}

  - name: the ledger, the vault and BPF stacks
    interval: 1m
    input_series:
      - {series: 'buildid_statd_ledger_ok{instance="broken"}', values: 1+0x100 0+0x20}
      - {series: 'buildid_statd_ledger_ok{instance="well"}', values: 1+0x120}
      - {series: 'buildid_statd_vault_not_kept_total{instance="disk",reason="disk-full"}', values: 0+0x90 1+0x30}
      - {series: 'buildid_statd_vault_not_kept_total{instance="well",reason="disk-full"}', values: 0 9+0x120}
      - {series: 'buildid_statd_vault_not_kept_total{instance="well",reason="not-elf"}', values: 0+50x120}
      - {series: 'buildid_statd_vault_not_kept_total{instance="well",reason="evicted"}', values: 0+50x120}
      - {series: 'buildid_statd_stack_frames_total{instance="cold"}', values: 0+1000x120}
      - {series: 'buildid_statd_stack_frames_missing_by_cause_total{instance="cold",cause="page-not-cached"}', values: 0+60x120}
      - {series: 'buildid_statd_stack_frames_total{instance="well"}', values: 0+1000x120}
      - {series: 'buildid_statd_stack_frames_missing_by_cause_total{instance="well",cause="page-not-cached"}', values: 0+40x120}
      - {series: 'buildid_statd_stack_frames_missing_by_cause_total{instance="well",cause="anonymous"}', values: 0+900x120}
      - {series: 'buildid_statd_stack_frames_total{instance="idle"}', values: 0+0x120}
      - {series: 'buildid_statd_stack_frames_missing_by_cause_total{instance="idle",cause="page-not-cached"}', values: 0+0x120}
      - {series: 'buildid_statd_stack_held_files{instance="full"}', values: 64+0x120}
      - {series: 'buildid_statd_stack_hold_limit{instance="full"}', values: 64+0x120}
      - {series: 'buildid_statd_stack_held_files{instance="well"}', values: 63+0x120}
      - {series: 'buildid_statd_stack_hold_limit{instance="well"}', values: 64+0x120}
      - {series: 'buildid_statd_stack_held_files{instance="off"}', values: 0+0x120}
      - {series: 'buildid_statd_stack_hold_limit{instance="off"}', values: 0+0x120}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="BuildIdLedgerFailed",instance="broken"}', value: 1}
          - {labels: '{alertname="BinariesNotKept",instance="disk"}', value: 1}
          - {labels: '{alertname="StackFramesMissingBuildIds",instance="cold"}', value: 1}
          - {labels: '{alertname="StackHoldLimitReached",instance="full"}', value: 1}
