# Books each Stripe payment in a ledger, once, however often Stripe sends it.
# Secrets: stripe-signing (the endpoint's signing secret) and ledger-token.
automations:
  book-payment:
    trigger:
      webhook: {signature: stripe, secret: stripe-signing}
    # Stripe sends every kind of event to one URL. The others are recorded as skipped.
    when: [{field: webhook.type, equals: payment_intent.succeeded}]
    steps:
      - http:
          url: "https://ledger.example.com/customers/{{webhook.data.object.customer}}/entries"
          headers: {Authorization: "Bearer {{secrets.ledger-token}}"}
          json:
            reference: "{{webhook.data.object.id}}"
            amount: "{{webhook.data.object.amount_received}}"
            currency: "{{webhook.data.object.currency}}"
        # Every try has the same Idempotency-Key, by which the ledger must know a repeat.
        retry: {attempts: 8, backoff: 1m, max_backoff: 1h, on: any_failure}
