description: Microsoft Teams, through Microsoft Graph as a signed-in person
base_url: https://graph.microsoft.com/v1.0
oauth:
  authorize_url: https://login.microsoftonline.com/common/oauth2/v2.0/authorize
  token_url: https://login.microsoftonline.com/common/oauth2/v2.0/token
  scope: offline_access ChannelMessage.Send
actions:
  send_message:
    description: Post plain text in a channel. The result is the message's URL.
    arguments:
      channel: {type: teams_channel, required: true, description: The link that Teams copies for the channel}
      text: {required: true}
    http:
      url: "/teams/{{inputs.channel.team}}/channels/{{inputs.channel.channel}}/messages"
      json:
        body: {contentType: text, content: "{{inputs.text}}"}
    result: "{{connector.json.webUrl}}"
    gives_url: true
