pipeline: invoices
cases:
  - name: an invoice is known by its number
    put: {bucket: invoices, key: 2026/a-4471.pdf}
    expect:
      returned: {reader: [{invoice: a-4471}]}
