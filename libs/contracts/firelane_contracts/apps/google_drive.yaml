description: Google Drive, with OAuth
base_url: https://www.googleapis.com
oauth:
  authorize_url: https://accounts.google.com/o/oauth2/v2/auth
  token_url: https://oauth2.googleapis.com/token
  # The narrower drive.file does not reach folders that people made themselves.
  scope: https://www.googleapis.com/auth/drive
  # Without these Google gives no refresh token, or gives one only the first time.
  parameters: {access_type: offline, prompt: consent}
errors:
  - when: {field: connector.json.error.errors.0.reason, in: [userRateLimitExceeded, rateLimitExceeded]}
    means: busy
    message: "{{connector.json.error.message}}"
actions:
  create_folder:
    description: Make a folder. The result is its id.
    arguments:
      name: {required: true}
      parent: {pattern: '[\w-]+', shape: ["{{item}}"], description: The id of the folder to put it in}
    http:
      url: /drive/v3/files
      query: {supportsAllDrives: true, fields: "id,name,webViewLink"}
      json: {name: "{{inputs.name}}", mimeType: application/vnd.google-apps.folder, parents: "{{inputs.parent}}"}
    result: "{{connector.json.id}}"
  upload_file:
    description: Upload a file. The result is its URL.
    arguments:
      file: {type: file, required: true, description: The URL to take it from}
      name: {default: "{{inputs.file.name}}"}
      parent: {pattern: '[\w-]+', shape: ["{{item}}"], description: The id of the folder to put it in}
    upload: google
    http:
      url: /upload/drive/v3/files
      query: {supportsAllDrives: true, fields: "id,name,webViewLink"}
      json: {name: "{{inputs.name}}", parents: "{{inputs.parent}}"}
      timeout: 5m
    result: "{{connector.json.webViewLink}}"
    gives_url: true
