pipeline: thumbnails
env:
  S3_ENDPOINT_URL: "{s3}"
cases:
  - name: a photo is resized and indexed
    put: {bucket: photos, key: in/cat.jpg, file: cat.jpg}
    expect:
      calls: {thumbnailer: 1, indexer: 1} # the thumbnail does not fire the trigger again
      objects:
        photos/thumbnails/cat.jpg: {}
        photos/index/cat.json: {json: {width: 256, height: 192, orientation: landscape}}
      metrics: {thumbnails.made: 1}
      dead_letters: 0

  - name: what is not an image stops at the thumbnailer
    put: {bucket: photos, key: in/notes.jpg, text: Text with the name of a photo.}
    expect:
      calls: {thumbnailer: 1, indexer: 0}
      objects: {photos/thumbnails/notes.jpg: absent}
      logs: {thumbnailer: [is not an image]}
      dead_letters: 0

  - name: the nightly run sees the day's photos
    steps:
      - put: {bucket: photos, key: in/cat.jpg, file: cat.jpg}
      - advance: 1
      - tick: nightly-reindex
    expect:
      logs: {indexer: [1 thumbnails indexed]}
