pipeline: thumbnails
env:
  PHOTO_ROOT: "{here}/storage"
  THUMBNAIL_ROOT: "{tmp}"
cases:
  - name: a photo is resized and indexed
    put: {bucket: photos, key: in/cat.jpg}
    expect:
      calls: {thumbnailer: 1, indexer: 1}
      returned:
        thumbnailer: [{key: thumbnails/cat.jpg, width: 256, height: 192}]
        indexer: [{orientation: landscape}]
      metrics: {thumbnails.made: 1}
      dead_letters: 0

  - name: what is not an image stops at the thumbnailer
    put: {bucket: photos, key: in/notes.jpg}
    expect:
      calls: {thumbnailer: 1, indexer: 0}
      logs: {thumbnailer: [is not an image]}
      dead_letters: 0

  - name: a photo that has vanished is retried, then dead-lettered
    put: {bucket: photos, key: in/gone.jpg}
    expect:
      calls: {thumbnailer: 4, indexer: 0}
      dead_letters: 1

  - name: a thumbnail does not fire the trigger again
    put: {bucket: photos, key: thumbnails/cat.jpg}
    expect:
      calls: {thumbnailer: 0}

  - name: the nightly run sees the day's photos
    steps:
      - put: {bucket: photos, key: in/cat.jpg}
      - advance: 1
      - tick: nightly-reindex
    expect:
      logs: {indexer: [the index holds 1 thumbnails]}
