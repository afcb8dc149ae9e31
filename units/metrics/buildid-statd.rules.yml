# SPDX-License-Identifier: GPL-2.0-only
# Prometheus rules for buildid-statd. They go by the reason for a missing ID and never by
# buildid_statd_faults_total, which counts only one of those reasons.
groups:
  - name: buildid-statd
    rules:
      - record: instance:buildid_statd_file_mmaps:increase1h
        expr: >
          increase(buildid_statd_mmaps_total[1h])
          - ignoring (reason) increase(buildid_statd_missing_total{reason="shared-memory"}[1h])

      - alert: BuildIdStatdDown
        expr: buildid_statd_up == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: buildid-statd does not answer on {{ $labels.instance }}.
          description: See 'journalctl -u buildid-statd' and 'buildidctl check'.

      # The floor of 20 records keeps a selftest on a quiet machine from firing these two.
      - alert: BuildIdsMissing
        expr: >
          (
            sum without (reason) (
              increase(buildid_statd_missing_total{reason=~"page-not-cached|note-out-of-reach|id-too-long"}[1h])
            ) > 20
          ) / instance:buildid_statd_file_mmaps:increase1h > 0.01
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value | humanizePercentage }} of the file mappings on {{ $labels.instance }} lost their build ID.'
          description: The files have one. See 'buildidctl files', and repair recordings with 'buildidctl fix'.

      - alert: BuildIdsUnrecovered
        expr: >
          (
            sum without (reason) (increase(buildid_statd_missing_total{reason=~"file-gone|unreadable"}[1h])) > 20
          ) / instance:buildid_statd_file_mmaps:increase1h > 0.01
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value | humanizePercentage }} of the file mappings on {{ $labels.instance }} cannot be repaired.'
          description: The daemon could not read the files. See 'buildidctl files'.

      - alert: PerfRecordsLost
        expr: increase(buildid_statd_lost_records_total[10m]) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A perf ring on {{ $labels.instance }} keeps overflowing.
          description: See 'buildidctl events' for the recorder, and give it a larger ring.

      # The other kinds leave the totals exact, and a JIT can cause them.
      - alert: BuildIdStatdEventTableFull
        expr: increase(buildid_statd_dropped_total{kind="events"}[10m]) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: buildid-statd on {{ $labels.instance }} cannot follow every perf event.
          description: Raise --max-events in /etc/default/buildid-statd.

      - alert: BuildIdLedgerFailed
        expr: buildid_statd_ledger_ok == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: buildid-statd on {{ $labels.instance }} cannot use its ledger.
          description: Recordings made now may not be repairable later. 'buildidctl status' gives the cause.

      # The other reasons come from the files themselves, or from old copies that made room.
      - alert: BinariesNotKept
        expr: increase(buildid_statd_vault_not_kept_total{reason=~"vault-full|disk-full|write-failed|queue-full"}[1h]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The vault on {{ $labels.instance }} did not keep some binaries ({{ $labels.reason }}).
          description: Their samples lose their names at the next deploy. See 'buildidctl vault'.

      # Frames in a JIT's code or in a file with no ID never have one, so only this cause counts.
      - alert: StackFramesMissingBuildIds
        expr: >
          sum without (cause) (rate(buildid_statd_stack_frames_missing_by_cause_total{cause="page-not-cached"}[10m]))
          / rate(buildid_statd_stack_frames_total[10m]) > 0.05
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value | humanizePercentage }} of the BPF stack frames on {{ $labels.instance }} lost their build ID.'
          description: The files' headers are not in memory. See 'buildidctl files', and --hold-files.

      - alert: StackHoldLimitReached
        expr: buildid_statd_stack_held_files >= (buildid_statd_stack_hold_limit > 0)
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: buildid-statd on {{ $labels.instance }} can hold no more headers in memory.
          description: Raise --hold-files.
