# Suppliers mail their invoices to the address that `apply` prints. Finance approves each mail before its
# files go to accounting. Secrets: accounting-token.
automations:
  invoice:
    trigger:
      email: {allow: [supplier.example]}
    when: [{field: email.attachments, is_empty: false}]
    steps:
      # A rejection, or three days without an answer, fails the run and raises an alert.
      - approval:
          approvers: [finance@example.com]
          message: "Pay {{email.subject}} from {{email.from}}?"
          timeout: 3d
      - for_each:
          items: "{{email.attachments}}"
          steps:
            - http:
                url: https://accounting.example.com/invoices
                query: {filename: "{{item.filename}}", approved_by: "{{approval.email}}"}
                headers: {Authorization: "Bearer {{secrets.accounting-token}}"}
                attachment: "{{item}}"
      - email:
          to: "{{email.from}}"
          subject: "Approved: {{email.subject}}"
          text: Your invoice has been approved for payment.
