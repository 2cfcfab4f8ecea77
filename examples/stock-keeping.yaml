# Keeps the count of each part as dispatches and deliveries are entered, and mails purchasing once each time
# that a part runs low.
tables:
  parts:
    fields: {name: text, stock: number, reorder at: number}
  dispatches:
    fields: {part: {link: parts}, quantity: number}
  deliveries:
    fields: {part: {link: parts}, quantity: number}

automations:
  take-from-stock:
    trigger:
      record: {table: dispatches, on: created}
    steps:
      # A dispatch of more than there is changes nothing, fails, and raises an alert.
      - update_record: {link: part, decrease: {stock: "{{record.quantity}}"}, never_below_zero: true}

  add-to-stock:
    trigger:
      record: {table: deliveries, on: created}
    steps:
      - update_record: {link: part, increase: {stock: "{{record.quantity}}"}}

  reorder:
    trigger:
      # `matches` fires when a part becomes low, and not again while it stays low.
      record: {table: parts, on: matches}
    when: [{field: record.stock, at_most: "{{record.reorder_at}}"}]
    steps:
      - email:
          to: purchasing@example.com
          subject: "{{record.name}} is down to {{record.stock}}"
          text: "{{record.url}}"
