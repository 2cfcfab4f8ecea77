description: SendGrid, with an API key that may send mail
base_url: https://api.sendgrid.com
errors:
  - {when: {field: connector.status, equals: 429}, means: busy, until: "{{connector.headers.x-ratelimit-reset}}"}
actions:
  send_email:
    description: Send a mail. The result is its id.
    needs_one_of: [text, html]
    arguments:
      from: {type: address, required: true, shape: {email: "{{item.address}}", name: "{{item.name}}"}}
      to: {type: addresses, required: true, shape: {email: "{{item.address}}", name: "{{item.name}}"}}
      reply_to: {type: address, shape: {email: "{{item.address}}", name: "{{item.name}}"}}
      subject: {required: true}
      text: {shape: {type: text/plain, value: "{{item}}"}}
      html: {type: html, shape: {type: text/html, value: "{{item}}"}}
    http:
      url: /v3/mail/send
      json:
        from: "{{inputs.from}}"
        personalizations: [{to: "{{inputs.to}}"}]
        reply_to: "{{inputs.reply_to}}"
        subject: "{{inputs.subject}}"
        # Plain text must come first.
        content: ["{{inputs.text}}", "{{inputs.html}}"]
    result: "{{connector.headers.x-message-id}}"
