pipeline: hello
secrets:
  s3: {ENDPOINT_URL: "{s3}", ACCESS_KEY: made-up-key, SECRET_KEY: made-up-secret}
cases:
  - name: a new object gets a summary
    put: {bucket: "{{ bucket }}", key: in/hello.txt, text: "Hello, world"}
    expect:
      calls: {hello: 1}
      objects:
        "{{ bucket }}/out/hello.txt.json": {json: {bytes: 12, words: 2}}
