description: Stripe, with a secret or restricted key
base_url: https://api.stripe.com
errors:
  - {when: {field: connector.status, equals: 401}, means: unauthorized, message: "{{connector.json.error.message}}"}
  - when:
      - {field: connector.status, at_least: 400}
      - {field: connector.headers.stripe-should-retry, equals: "false"}
    message: "{{connector.json.error.message}}"
  - when:
      - {field: connector.status, at_least: 400}
      - any:
          - {field: connector.headers.stripe-should-retry, equals: "true"}
          - {field: connector.status, equals: 409}
    means: busy
    message: "{{connector.json.error.message}}"
actions:
  create_payment_link:
    description: Make a payment link for a saved price, or for an amount. The result is its URL.
    needs_one_of: [price, amount]
    arguments:
      price: {pattern: '\S+', description: The id of a saved price}
      amount:
        type: amount
        needs: [currency, name]
        description: The price of one, in whole currency units, such as 49.50
        # As Stripe counts them: it takes ISK and UGX in hundredths, although they have none.
        decimals: {
          bif: 0, clp: 0, djf: 0, gnf: 0, jpy: 0, kmf: 0, krw: 0, mga: 0, pyg: 0, rwf: 0, vnd: 0, vuv: 0,
          xaf: 0, xof: 0, xpf: 0, bhd: 3, jod: 3, kwd: 3, omr: 3, tnd: 3
        }
      currency: {pattern: "[A-Za-z]{3}", needs: amount, description: "An ISO code, such as eur"}
      name: {needs: amount, description: What is sold}
      quantity: {type: integer, default: 1}
      reference: {max_length: 500, description: "Kept in the link's metadata, and so in its checkout sessions"}
    http:
      url: /v1/payment_links
      headers: {Idempotency-Key: "{{connector.key}}", Stripe-Version: 2026-12-16.endive}
      form:
        "line_items[0][price]": "{{inputs.price}}"
        "line_items[0][price_data][currency]": "{{inputs.currency}}"
        "line_items[0][price_data][unit_amount]": "{{inputs.amount}}"
        "line_items[0][price_data][product_data][name]": "{{inputs.name}}"
        "line_items[0][quantity]": "{{inputs.quantity}}"
        "metadata[reference]": "{{inputs.reference}}"
    result: "{{connector.json.url}}"
    gives_url: true
