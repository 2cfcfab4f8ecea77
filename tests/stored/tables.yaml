tables:
  parts:
    fields: {name: text, stock: number, papers: attachment}
  dispatches:
    fields: {quantity: number, part: {link: parts}}

connections:
  code: {app: github, secret: key}

agents:
  writer: {instructions: Write a short reply.}

automations:
  take-from-stock:
    trigger: {record: {table: dispatches, on: created}}
    steps: [{update_record: {link: part, decrease: {stock: "{{record.quantity}}"}}}]
  rebuilt: {trigger: {table: {tables: [parts]}}, workflow: note}
  asks:
    trigger: {manual: {}}
    steps:
      - approval: {approvers: [admin@example.com], message: Go on?, timeout: 30d}
      - create_record: {table: parts, fields: {name: approved}}
