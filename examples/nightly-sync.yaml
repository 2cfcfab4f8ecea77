# Copies each night's changed customers from a CRM to a warehouse, and alerts when a night goes by without
# a finished sync, whatever the cause. Secrets: crm-token.
automations:
  sync-customers:
    trigger:
      schedule: {cron: "0 2 * * *", timezone: Europe/Stockholm, catch_up: 4h}
    steps:
      - id: crm
        http:
          method: GET
          url: https://crm.example.com/changes
          query: {night: "{{today}}"}
          headers: {Authorization: "Bearer {{secrets.crm-token}}"}
      - http:
          method: PUT
          url: "https://warehouse.example.com/customers/{{today}}"
          json: "{{steps.crm.json.customers}}"
      - emit: {event: customers.synced}

  # `expect_every` on the schedule itself would count a failed night, and say nothing while it is paused.
  customers-are-fresh:
    trigger:
      event: {name: customers.synced}
    expect_every: 26h
    steps:
      - log: The warehouse is up to date
