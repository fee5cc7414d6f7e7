#!/usr/bin/env bash
# Installs dectl outside the checkout, from a Git URL or a path.
set -euo pipefail

case $INPUT_SOURCE in
  "")
    echo "::error::Nothing says where to install dectl from. Set the repository variable" \
      "DECTL_SOURCE to a Git URL or a path, or write one as the source in this workflow."
    exit 1
    ;;
  git+*) source=$INPUT_SOURCE ;;
  *://*) source=git+$INPUT_SOURCE ;;
  git@*:*) source=git+ssh://${INPUT_SOURCE/://} ;;
  *)
    # pip would look a bare name up in its index, where it could be anyone's package.
    if [[ ! -e $INPUT_SOURCE ]]; then
      echo "::error::The source of dectl is neither a Git URL nor a path that exists."
      exit 1
    fi
    source=$(realpath -- "$INPUT_SOURCE")
    ;;
esac

# Only test cases run function code, so the steps that hold credentials install less.
requirement=$source
if [[ $INPUT_COMMAND == test && $source == git+* ]]; then
  # An older pip wants a host in every URL that follows a name.
  requirement="dectl[runtime] @ ${source/#git+file:\/\/\//git+file://localhost/}"
elif [[ $INPUT_COMMAND == test ]]; then
  requirement="${source}[runtime]"
fi

# A job may use the action several times.
installed=$RUNNER_TEMP/dectl/installed
if [[ -f $installed ]] && grep -qxF -- "$requirement" "$installed"; then
  exit 0
fi

[[ -f $installed ]] || python -m venv "$RUNNER_TEMP/dectl"
"$RUNNER_TEMP/dectl/bin/pip" install --quiet --disable-pip-version-check "$requirement"
printf '%s\n' "$source" "$requirement" >"$installed"
