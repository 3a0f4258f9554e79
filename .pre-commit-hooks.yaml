- id: berth-check
  name: berth check
  description: Checks that each workload can be placed. Give it a snapshot with args, or it reads the live cluster.
  entry: berth check
  language: rust
  files: \.(yaml|yml|json)$
  exclude: (^|/)templates/
  require_serial: true
