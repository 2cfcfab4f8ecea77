description: Twilio, with the account's SID as account and its auth token as secret
base_url: https://api.twilio.com
sign_in: {basic: true}
actions:
  send_text:
    description: Send a text to each of up to 10 numbers. The result is the list of the messages' ids.
    needs_one_of: [from, messaging_service]
    arguments:
      to: {type: phones, required: true, description: Numbers with + and a country code}
      from: {pattern: ".+", description: One of the account's numbers or sender names}
      messaging_service: {pattern: "MG[0-9a-fA-F]{32}"}
      text: {required: true, max_length: 1600}
    each: to
    http:
      url: "/2010-04-01/Accounts/{{connector.account}}/Messages.json"
      form:
        To: "{{inputs.to}}"
        From: "{{inputs.from}}"
        MessagingServiceSid: "{{inputs.messaging_service}}"
        Body: "{{inputs.text}}"
    result: "{{connector.json.sid}}"
