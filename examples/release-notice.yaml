# Tells a Slack channel of each GitHub release. Give GitHub the URL and the secret that `apply` prints,
# with the content type application/json. Secrets: slack-token (a bot token with chat:write).
connections:
  chat: {app: slack, secret: slack-token}

automations:
  announce-release:
    trigger:
      webhook: {signature: github}
    when:
      - {field: request.headers.x-github-event, equals: release}
      - {field: webhook.action, equals: published}
      - {field: webhook.release.prerelease, equals: false}
    steps:
      - connector:
          connection: chat
          action: send_message
          with:
            channel: "#releases"
            text: "{{webhook.repository.full_name}} {{webhook.release.tag_name}} is out: {{webhook.release.html_url}}"
