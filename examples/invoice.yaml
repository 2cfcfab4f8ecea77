# Set an invoice's status to Send: it is printed, saved on its record and mailed to the customer.
tables:
  customers:
    fields: {name: text, email: text, address: text}
  invoice-lines:
    fields: {name: text, quantity: number, price: number, amount: number}
  invoices:
    fields:
      number: text
      status: {choice: [Draft, Send]}
      customer: {link: customers}
      lines: {link: invoice-lines}
      total: number
      due: date
      note: text
      logo: attachment
      pdf: attachment

templates:
  invoice:
    description: An invoice with a row for each line.
    page: {size: A4, margin: 20mm 18mm, numbers: true}
    html: |
      <title>Invoice {{record.number}}</title>
      <header>
        <div><img src="{{record.logo}}" alt=""><b>Example Workshop</b><br>billing@example.com</div>
        <div class="right"><h1>Invoice {{record.number}}</h1>Issued {{today}}<br>Due {{record.due}}</div>
      </header>
      <h2>Bill to</h2>
      <p class="lines"><b>{{record.customer.name}}</b><br>{{record.customer.address}}</p>
      <table>
        <thead><tr><th>Item</th><th>Quantity</th><th>Price</th><th>Amount</th></tr></thead>
        <tbody>
          <tr data-each="{{record.lines}}">
            <td>{{item.name}}</td><td>{{item.quantity}}</td><td>{{item.price}}</td><td>{{item.amount}}</td>
          </tr>
          <tr class="total"><td colspan="3">Total, EUR</td><td>{{record.total}}</td></tr>
        </tbody>
      </table>
      <p class="lines" data-if="{{record.note}}">{{record.note}}</p>
    css: |
      header { display: flex; justify-content: space-between; margin-bottom: 14mm }
      header img { display: block; height: 14mm; margin-bottom: 2mm }
      h1 { margin: 0 0 2mm; font-size: 18pt }
      h2 { margin: 0; font-size: 9pt; color: #666 }
      .lines { margin-top: 1mm; white-space: pre-line }
      table { width: 100%; margin: 10mm 0; border-collapse: collapse }
      th, td { padding: 2mm 0; border-bottom: 0.5pt solid #ccc; text-align: left }
      .right, th + th, td + td { padding-left: 6mm; text-align: right; white-space: nowrap }
      .total td { border-bottom: 0; font-weight: bold }
    sample:
      today: "2027-03-01"
      record:
        number: 2027-014
        due: "2027-03-31"
        customer: {name: Example Trading, address: "1 Example Street\nExample City"}
        lines:
          - {name: Oak shelf, quantity: 2, price: "120.00", amount: "240.00"}
          - {name: Delivery, quantity: 1, price: "35.00", amount: "35.00"}
        total: "275.00"

automations:
  send-invoice:
    trigger:
      record: {table: invoices, on: matches}
    when: {all: [{field: record.status, equals: Send}]}
    steps:
      - pdf:
          template: invoice
          filename: "Invoice {{record.number}}"
          save_to: pdf
          email:
            to: "{{record.customer.email}}"
            subject: "Invoice {{record.number}}"
            text: Your invoice is attached.
