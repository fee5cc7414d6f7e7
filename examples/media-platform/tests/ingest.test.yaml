pipeline: ingest-news
secrets:
  catalogue-api: {TOKEN: test-token}
cases:
  - name: uploads that arrive together are catalogued in one batch
    steps:
      - put: {bucket: "news{{ bucket_suffix }}", key: incoming/summit.mp4, size: 9000}
      - put: {bucket: "news{{ bucket_suffix }}", key: incoming/summit.jpg, size: 300}
      - advance: 6s
      - put: {bucket: "news{{ bucket_suffix }}", key: incoming/interview.mp3, size: 700}
    expect:
      batches: {cataloguer: [2, 1]}
      metrics: {asset.size: 3}
      dead_letters: 0

  - name: a document is inspected but not catalogued
    put: {bucket: "news{{ bucket_suffix }}", key: incoming/notes.txt}
    expect:
      calls: {inspector: 1, cataloguer: 0}
      returned: {inspector: [{type: text/plain}]}

  - name: when the catalogue is down, the asset is dead-lettered after two retries
    put: {bucket: "news{{ bucket_suffix }}", key: incoming/summit.mp4}
    stubs: {cataloguer: {raises: the catalogue is down}}
    expect:
      calls: {cataloguer: 3}
      dead_letters: 1
