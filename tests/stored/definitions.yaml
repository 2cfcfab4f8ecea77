workflows:
  note:
    concurrency: {overlap: queue}
    steps: [{log: "Noted {{trigger.type}}"}]

automations:
  hook: {trigger: {webhook: {}}, workflow: note}
  picky:
    trigger: {webhook: {}}
    when: [{field: webhook.n, equals: 1}]
    workflow: note
  yearly: {trigger: {schedule: {cron: "0 9 29 2 *", timezone: Europe/Stockholm}}, workflow: note}
  mailed: {trigger: {email: {allow: [acme.example]}}, workflow: note}
  listens: {trigger: {event: {name: happened}}, workflow: note}
  sleeps: {trigger: {manual: {}}, steps: [{wait: 30d}]}
  fails: &fails
    trigger: {manual: {}}
    steps: [{http: {url: "{{inputs.nowhere}}"}}]
    inputs: {nowhere: ""}
  waits:
    trigger: {webhook: {}}
    concurrency: {overlap: queue}
    steps:
      - continue_if: [{field: webhook.n, equals: 5}]
      - {id: go, wait_for_event: {event: go, timeout: 30d}}
      - http: {url: "{{steps.go.data.url}}", headers: {x-key: "{{secrets.key}}"}, json: {n: "{{webhook.n}}"}}

  # These get the work that is left unread.
  late-hook: {trigger: {webhook: {}}, workflow: note}
  late-listener: {trigger: {event: {name: late}}, workflow: note}
  late-failure: *fails
