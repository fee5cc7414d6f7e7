#!/usr/bin/env bash
# How the data in v2/ was made. It stands for what users have stored, so it is never made again.
# Usage: record-v2.sh CHECKOUT DECTL, with a checkout of commit 3206d7d and its installed dectl.
set -euo pipefail
checkout=$(realpath "$1") dectl=$(realpath "$2") out=$(dirname "$(realpath "$0")")/v2
export GIT_{AUTHOR,COMMITTER}_NAME=Test GIT_{AUTHOR,COMMITTER}_EMAIL=test@example.com
export CI_JOB_URL=test HUB_USER=robot HUB_PASSWORD=recorded-password

commit() { git add --all && git commit --quiet --message "$1"; }
declare_image() { sed -i "s/image_tag: .*/image_tag: $1/" functions/ocr.yaml && commit "Release $1"; }
fails() { if "$@"; then echo "Should have failed: $*" >&2 && exit 1; fi; }
keep() {
  git bundle create --quiet "$out/$1.bundle" main
  python3 -c 'import sqlite3, sys; sqlite3.connect(".dectl/local.db").execute("VACUUM INTO ?", sys.argv[1:])' \
    "$out/$1.db"
  gzip --no-name --best "$out/$1.db"
}

# Applies five pipelines that follow ocr 1.0.0, from a registry with a login. $1 is `rollout`.
begin() {
  cd "$(mktemp -d)"
  cp -R "$checkout"/examples/fleet/{functions,pipelines,triggers} .
  sed -i 's/container_registry: sim/container_registry: hub/' functions/ocr.yaml
  echo .dectl/ >.gitignore
  cat >hub.yaml <<END
name: hub
url: hub.example.com
primary_kubernetes_cluster: {kubernetes_cluster_vrn: "vast:dataengine:kubernetes-clusters:sim", namespace: dev}
username: {env: HUB_USER}
password: {env: HUB_PASSWORD}
END
  cat >sim.yaml <<END
traffic: {"*": 2}
images: {"scans/ocr:bad": fails}
END
  cat >dectl.yaml <<END
project: fleet
default_environment: local
vars: {desks: [claims, contracts, invoices, letters]}
environments: {local: {url: "sim:.dectl/local.db", fixture: sim.yaml}}
END
  git init --quiet --initial-branch=main
  commit "First"
  "$dectl" apply --yes
  echo "rollout: $1" >>dectl.yaml
}

mkdir "$out"

begin '{waves: [1, 2], on_failure: rollback}'
"$dectl" sim put 'archive/2026/a scan é.txt' --text "first page"
"$dectl" sim put archive/blank.bin --size 3
"$dectl" sim tag archive/blank.bin kind=blank
declare_image 1.1.0
"$dectl" apply --yes
keep released
"$dectl" rollback pipeline/invoices --yes
keep held

begin '{waves: [1, 2], on_failure: rollback}'
declare_image 1.1.0
"$dectl" plan --out "$out/waves.plan"
keep planned

begin '{waves: [1, 2], verify: {for: 5s}}'
declare_image bad
fails "$dectl" apply --yes
keep unverified

# The run is stopped while it verifies the first pipeline, long before enough events have failed.
begin '{waves: [1, 2], verify: {for: 1h, max_failed: 200}, on_failure: rollback}'
declare_image bad
fails timeout 20 "$dectl" apply --yes
keep stopped
