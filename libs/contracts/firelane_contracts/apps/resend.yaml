description: Resend, with an API key
base_url: https://api.resend.com
errors:
  - {when: {field: connector.json.name, equals: invalid_api_key}, means: unauthorized}
  - {when: {field: connector.json.name, equals: concurrent_idempotent_requests}, means: busy}
  # These come as 429 too, but outlast any retry.
  - {when: {field: connector.json.name, in: [daily_quota_exceeded, monthly_quota_exceeded]}}
actions:
  send_email:
    description: Send a mail. The result is its id.
    needs_one_of: [text, html]
    arguments:
      from: {type: address, required: true}
      to: {type: addresses, required: true}
      reply_to: {type: address}
      subject: {required: true}
      text: {}
      html: {type: html}
    http:
      url: /emails
      headers: {Idempotency-Key: "{{connector.key}}"}
      json:
        from: "{{inputs.from}}"
        to: "{{inputs.to}}"
        reply_to: "{{inputs.reply_to}}"
        subject: "{{inputs.subject}}"
        text: "{{inputs.text}}"
        html: "{{inputs.html}}"
    result: "{{connector.json.id}}"
