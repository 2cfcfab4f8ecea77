automations:
  hello:
    trigger:
      webhook: {}
    steps:
      - log: "Hello, {{webhook.name}}"

  every-minute:
    trigger:
      schedule: {cron: "* * * * *"}
    steps:
      - log: "It is {{schedule.at}}"
