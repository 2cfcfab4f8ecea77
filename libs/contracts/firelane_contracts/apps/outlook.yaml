description: Outlook, through Microsoft Graph as a signed-in person
base_url: https://graph.microsoft.com/v1.0
oauth:
  authorize_url: https://login.microsoftonline.com/common/oauth2/v2.0/authorize
  token_url: https://login.microsoftonline.com/common/oauth2/v2.0/token
  scope: offline_access Mail.Send
actions:
  send_email:
    description: Send a mail from the person who authorized. Outlook gives no id, so the result is "accepted".
    needs_one_of: [text, html]
    arguments:
      to:
        type: addresses
        required: true
        shape: {emailAddress: {address: "{{item.address}}", name: "{{item.name}}"}}
      reply_to:
        type: address
        shape: [{emailAddress: {address: "{{item.address}}", name: "{{item.name}}"}}]
      subject: {required: true}
      text: {shape: {contentType: text, content: "{{item}}"}}
      # A message has one body.
      html: {type: html, shape: {contentType: html, content: "{{item}}"}, default: "{{inputs.text}}"}
    http:
      url: /me/sendMail
      json:
        message:
          toRecipients: "{{inputs.to}}"
          replyTo: "{{inputs.reply_to}}"
          subject: "{{inputs.subject}}"
          body: "{{inputs.html}}"
    result: accepted
