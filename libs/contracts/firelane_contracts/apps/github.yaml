description: GitHub, with a personal access token or a GitHub App's user token
base_url: https://api.github.com
oauth:
  authorize_url: https://github.com/login/oauth/authorize
  token_url: https://github.com/login/oauth/access_token
errors:
  # A rate limit is a 403 or a 429, and only a header or the message tells it from a lack of rights.
  - when:
      - {field: connector.status, in: [403, 429]}
      - {field: connector.headers.x-ratelimit-remaining, equals: "0"}
    means: busy
    until: "{{connector.headers.x-ratelimit-reset}}"
    wait: 1m
  - when:
      - {field: connector.status, in: [403, 429]}
      - any:
          - {field: connector.status, equals: 429}
          - {field: connector.headers.retry-after, is_empty: false}
          - {field: connector.text, contains: secondary rate limit}
    means: busy
    wait: 1m
actions:
  create_issue:
    description: Open an issue. The result is its URL.
    arguments:
      repo: {type: path, required: true, pattern: '[\w.-]+/[\w.-]+', description: "The repository, as owner/name"}
      title: {required: true}
      body: {description: Markdown}
      labels: {type: list}
      assignees: {type: list, description: Logins}
    http:
      url: "/repos/{{inputs.repo}}/issues"
      headers: {Accept: application/vnd.github+json, X-GitHub-Api-Version: "2022-11-28"}
      json:
        title: "{{inputs.title}}"
        body: "{{inputs.body}}"
        labels: "{{inputs.labels}}"
        assignees: "{{inputs.assignees}}"
    result: "{{connector.json.html_url}}"
    gives_url: true
