#!/usr/bin/env bash
# How the data in v1/ was made. It stands for what users have stored, so it is never made again.
# Usage: record-v1.sh CHECKOUT DECTL, with a checkout of commit e681102 and its installed dectl.
set -euo pipefail
checkout=$(realpath "$1") dectl=$(realpath "$2") out=$(dirname "$(realpath "$0")")/v1
export GIT_{AUTHOR,COMMITTER}_NAME=Test GIT_{AUTHOR,COMMITTER}_EMAIL=test@example.com
export CI_JOB_URL=test

begin() {
  cd "$(mktemp -d)"
  cp -R "$checkout/$1/." .
  echo .dectl/ >.gitignore
  git init --quiet --initial-branch=main
}
release() { git add --all && git commit --quiet --message "$1" && "$dectl" apply --yes; }
keep() {
  git bundle create --quiet "$out/$1.bundle" main
  python3 -c 'import sqlite3, sys; sqlite3.connect(".dectl/local.db").execute("VACUUM INTO ?", sys.argv[1:])' \
    "$out/$1.db"
}

begin tests/acceptance/every-field
sed -i 's/local.db"/&, fixture: sim.yaml/' dectl.yaml
echo 'secrets: [shared-keys]' >sim.yaml
release "First"
keep every-field

begin examples/media-platform
release "First"
sed -i 's/inspector_tag: 1.0.0/inspector_tag: 1.1.0/' dectl.yaml
release "Release the inspector"
"$dectl" plan --out "$out/empty.plan"
"$dectl" plan --var cataloguer_tag=2.0.0 --out "$out/release.plan"
keep media-platform
"$dectl" rollback pipeline/ingest-news --yes
keep held

begin examples/thumbnails
rm -r functions/indexer # so that its events become dead letters
echo 'def init(ctx): pass
def handler(ctx, event):
    with ctx.tracer.start_as_current_span("resize"):
        ctx.logger.info("resized %s", event.object_key)
    ctx.counter("thumbnails.made").add(1)
    event.set_trigger_labels({"status": "resized"})
    return {"key": event.object_key}' >functions/thumbnailer/main.py
release "First"
"$dectl" sim put photos/in/cat.jpg
"$dectl" sim advance 1m
keep thumbnails
trace=$("$dectl" traces thumbnails -o json | grep -Eo "[0-9a-f]{32}" | grep -m 1 ^0000)
sed -i 's/1\.0\.0/1.1.0/' functions/indexer.yaml
for command in plan status drift render validate history "diff --base main" "logs thumbnails" \
  "traces thumbnails" "traces thumbnails $trace" "sim dead-letters" "sim metrics" "apply --yes"; do
  read -ra words <<<"$command"
  "$dectl" "${words[@]}" -o json |
    python3 -c 'import json, sys; print(json.dumps([sys.argv[1], json.load(sys.stdin)]))' "$command"
done >"$out/output.jsonl"
