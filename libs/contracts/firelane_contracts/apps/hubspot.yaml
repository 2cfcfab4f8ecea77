description: HubSpot, with a private app's access token or OAuth
base_url: https://api.hubapi.com
oauth:
  authorize_url: https://app.hubspot.com/oauth/authorize
  token_url: https://api.hubapi.com/oauth/v1/token
  scope: oauth crm.objects.contacts.write
errors:
  - {when: {field: connector.json.policyName, equals: DAILY}, message: "{{connector.json.message}}"}
  # The short limit is counted over ten seconds.
  - {when: {field: connector.status, equals: 429}, means: busy, wait: 10s, message: "{{connector.json.message}}"}
  # A batch answers 207 when an input failed.
  - {when: {field: connector.json.errors, is_empty: false}, message: "{{connector.json.errors.0.message}}"}
actions:
  create_contact:
    description: Add a contact, and fail if one has that address. The result is its id.
    arguments:
      email: {type: address, required: true, shape: "{{item.address}}"}
      first_name: {}
      last_name: {}
      phone: {}
      company: {}
    http:
      url: /crm/v3/objects/contacts
      json:
        properties:
          email: "{{inputs.email}}"
          firstname: "{{inputs.first_name}}"
          lastname: "{{inputs.last_name}}"
          phone: "{{inputs.phone}}"
          company: "{{inputs.company}}"
    result: "{{connector.json.id}}"
  upsert_contact:
    description: Update the contact that has an address, or add it. The result is its id.
    arguments:
      email: {type: address, required: true, shape: "{{item.address}}"}
      properties: {type: map, default: {}, description: "By internal name, such as firstname"}
    idempotent: true
    http:
      url: /crm/v3/objects/contacts/batch/upsert
      json:
        inputs: [{idProperty: email, id: "{{inputs.email}}", properties: "{{inputs.properties}}"}]
    result: "{{connector.json.results.0.id}}"
