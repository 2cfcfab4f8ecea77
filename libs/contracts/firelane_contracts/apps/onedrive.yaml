description: OneDrive, through Microsoft Graph as a signed-in person
base_url: https://graph.microsoft.com/v1.0
oauth:
  authorize_url: https://login.microsoftonline.com/common/oauth2/v2.0/authorize
  token_url: https://login.microsoftonline.com/common/oauth2/v2.0/token
  scope: offline_access Files.ReadWrite
actions:
  upload_file:
    description: Upload a file to a path. The result is its URL.
    arguments:
      file: {type: file, required: true, description: The URL to take it from}
      path:
        type: path
        required: true
        pattern: '[^"*:<>?|]+'
        max_length: 400
        description: "The folders and the file's name, such as Invoices/2027/17.pdf"
      if_exists: {pattern: rename|replace|fail, default: rename}
    http:
      method: PUT
      url: "/me/drive/root:/{{inputs.path}}:/content?@microsoft.graph.conflictBehavior={{inputs.if_exists}}"
      timeout: 5m
    result: "{{connector.json.webUrl}}"
    gives_url: true
