description: Postmark, with a server token
base_url: https://api.postmarkapp.com
sign_in: {header: X-Postmark-Server-Token}
errors:
  - {when: {field: connector.json.ErrorCode, equals: 10}, means: unauthorized, message: "{{connector.json.Message}}"}
  - when: [{field: connector.status, in: [200, 422]}, {field: connector.json.ErrorCode, greater_than: 0}]
    message: "{{connector.json.Message}}"
actions:
  send_email:
    description: Send a mail. The result is its id.
    needs_one_of: [text, html]
    arguments:
      from: {type: address, required: true}
      to: {type: addresses, required: true, join: ", "}
      reply_to: {type: address}
      subject: {required: true}
      text: {}
      html: {type: html}
      stream: {pattern: '\S+', description: "The message stream, if it is not the default one"}
    http:
      url: /email
      headers: {Accept: application/json}
      json:
        From: "{{inputs.from}}"
        To: "{{inputs.to}}"
        ReplyTo: "{{inputs.reply_to}}"
        Subject: "{{inputs.subject}}"
        TextBody: "{{inputs.text}}"
        HtmlBody: "{{inputs.html}}"
        MessageStream: "{{inputs.stream}}"
    result: "{{connector.json.MessageID}}"
