description: A Shopify store, whose base_url is https://NAME.myshopify.com
sign_in: {header: X-Shopify-Access-Token}
errors:
  # GraphQL reports its errors inside a 200.
  - when: {field: connector.json.errors.0.extensions.code, in: [THROTTLED, INTERNAL_SERVER_ERROR]}
    means: busy
    message: "{{connector.json.errors.0.message}}"
    wait: 1s
  - when: {field: connector.json.errors.0.extensions.code, equals: ACCESS_DENIED}
    means: unauthorized
    message: "{{connector.json.errors.0.message}}"
  - when: [{field: connector.status, equals: 200}, {field: connector.json.errors, is_empty: false}]
    message: "{{connector.json.errors.0.message}}"
  - when: [{field: connector.status, equals: 200}, {field: connector.json.data, is_empty: true}]
actions:
  set_stock:
    description: Set how many of an inventory item are available at a location. The result is that number.
    arguments:
      inventory_item:
        required: true
        pattern: "(gid://shopify/InventoryItem/)?[0-9]+"
        prefix: gid://shopify/InventoryItem/
        description: Its number or global id, which is not the variant's
      location:
        required: true
        pattern: "(gid://shopify/Location/)?[0-9]+"
        prefix: gid://shopify/Location/
        description: Its number or global id
      quantity: {type: integer, required: true}
    http:
      url: /admin/api/2026-07/graphql.json
      json:
        query: >-
          mutation SetStock($input: InventorySetQuantitiesInput!, $key: String!) {
          inventorySetQuantities(input: $input) @idempotent(key: $key) {
          inventoryAdjustmentGroup { id } userErrors { code field message } } }
        variables:
          key: "{{connector.key}}"
          input:
            name: available
            reason: correction
            quantities:
              - inventoryItemId: "{{inputs.inventory_item}}"
                locationId: "{{inputs.location}}"
                quantity: "{{inputs.quantity}}"
                # It must be there, and null means "whatever it is now".
                changeFromQuantity: null
    errors:
      - when:
          field: connector.json.data.inventorySetQuantities.userErrors.0.code
          equals: IDEMPOTENCY_CONCURRENT_REQUEST
        means: busy
        message: "{{connector.json.data.inventorySetQuantities.userErrors.0.message}}"
      - when: {field: connector.json.data.inventorySetQuantities.userErrors, is_empty: false}
        message: "{{connector.json.data.inventorySetQuantities.userErrors.0.message}}"
    result: "{{inputs.quantity}}"
