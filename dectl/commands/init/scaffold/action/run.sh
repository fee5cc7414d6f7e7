#!/usr/bin/env bash
# Turns the action's inputs into one dectl command, saves its report, and exits as it did.
set -euo pipefail

if [[ ! $INPUT_COMMAND =~ ^(build|diff|validate|test)$ && -z ${DECTL_URL:-} ]]; then
  echo "::error::Set the variable DECTL_URL, in this job's GitHub environment, to the cluster's url," \
    "so that an edit of dectl.yaml cannot send the credentials to another host."
  exit 1
fi

if [[ -n $INPUT_CERTIFICATE ]]; then
  DECTL_CA_FILE=$(mktemp "$RUNNER_TEMP/dectl-ca.XXXXXX")
  export DECTL_CA_FILE
  printf '%s\n' "$INPUT_CERTIFICATE" >"$DECTL_CA_FILE"
fi

if [[ -n $INPUT_REGISTRY$INPUT_REGISTRY_USERNAME$INPUT_REGISTRY_PASSWORD ]]; then
  # The login is removed with this folder, so that no later step or job finds it.
  docker_config=$(mktemp -d "$RUNNER_TEMP/dectl-docker.XXXXXX")
  trap 'rm -rf "$docker_config"' EXIT
  "$RUNNER_TEMP/dectl/bin/python" "$GITHUB_ACTION_PATH/login.py" "$docker_config"
  export DOCKER_CONFIG=$docker_config
  unset INPUT_REGISTRY_USERNAME INPUT_REGISTRY_PASSWORD
fi

read -ra flags <<<"${INPUT_FLAGS//$'\n'/ }"
read -ra addresses <<<"${INPUT_ADDRESSES//$'\n'/ }"
read -ra redeploy <<<"${INPUT_REDEPLOY//$'\n'/ }"
read -ra allow <<<"${INPUT_ALLOW//$'\n'/ }"
arguments=("$INPUT_COMMAND" -C "$INPUT_DIRECTORY" "--env=$INPUT_ENVIRONMENT" -o markdown)
arguments+=("${flags[@]}" "${redeploy[@]/#/--redeploy=}" "${allow[@]/#/--allow=}")

[[ -z $INPUT_ADOPT_FROM ]] || arguments+=("--adopt-from=$INPUT_ADOPT_FROM")
[[ -z $INPUT_TO ]] || arguments+=("--to=$INPUT_TO")
[[ -z $INPUT_BASE ]] || arguments+=("--base=$INPUT_BASE")
while read -r variable; do
  [[ -z $variable ]] || arguments+=("--var=$variable")
done <<<"$INPUT_VARIABLES"

case $INPUT_COMMAND in
  build) arguments+=(-- "${addresses[@]}") ;;
  rollback) arguments+=(--yes -- "${addresses[@]}") ;;
  apply | destroy) arguments+=(--yes "${addresses[@]/#/--target=}") ;;
  *) arguments+=("${addresses[@]/#/--target=}") ;;
esac

report=$(mktemp "$RUNNER_TEMP/dectl-report.XXXXXX")
"$RUNNER_TEMP/dectl/bin/dectl" "${arguments[@]}" >"$report" &
dectl=$!
code=0
# A cancelled job signals this shell alone, and dectl needs the signal to give up its lease.
trap 'kill -TERM "$dectl"; signalled=yes' INT TERM
wait "$dectl" || code=$?
if [[ -n ${signalled:-} ]]; then
  wait "$dectl" && code=0 || code=$?
fi

printf 'exit-code=%s\nreport=%s\n' "$code" "$report" >>"$GITHUB_OUTPUT"
# The report quotes the project's files, which the runner must not take for commands.
resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
printf '::stop-commands::%s\n%s\n::%s::\n' "$resume" "$(<"$report")" "$resume"
exit "$code"
