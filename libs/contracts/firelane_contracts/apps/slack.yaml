description: Slack, with a bot token that has chat:write
base_url: https://slack.com/api
errors:
  # Slack reports its errors inside a 200.
  - when:
      field: connector.json.error
      in: [not_authed, invalid_auth, account_inactive, token_revoked, token_expired]
    means: unauthorized
    message: "{{connector.json.error}}"
  - when: {field: connector.json.error, in: [ratelimited, rate_limited, service_unavailable]}
    means: busy
    message: "{{connector.json.error}}"
  - when: {field: connector.json.error, in: [fatal_error, internal_error]}
    means: unknown
    message: "{{connector.json.error}}"
  - when: [{field: connector.status, equals: 200}, {field: connector.json.ok, not_equals: true}]
    message: "{{connector.json.error}}"
actions:
  send_message:
    description: Post a message. The result is its timestamp, which names its thread.
    arguments:
      channel: {required: true, pattern: '\S+', description: The channel's id or name}
      text: {type: slack, required: true, max_length: 40000}
      thread: {pattern: '[0-9]+\.[0-9]+', description: The timestamp of the message to answer}
    http:
      url: /chat.postMessage
      headers: {Content-Type: application/json; charset=utf-8}
      json:
        channel: "{{inputs.channel}}"
        text: "{{inputs.text}}"
        thread_ts: "{{inputs.thread}}"
        unfurl_links: false
        unfurl_media: false
    result: "{{connector.json.ts}}"
