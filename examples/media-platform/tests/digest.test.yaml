pipeline: digest
cases:
  - name: the morning reminder goes out
    tick: morning
    expect:
      metrics: {messages.sent: 1}
