pipeline: news-desk
cases:
  - name: the desk hears of an upload
    put: {bucket: "news{{ bucket_suffix }}", key: incoming/summit.mp4}
    expect:
      returned: {notifier: [{text: "New upload: incoming/summit.mp4"}]}
