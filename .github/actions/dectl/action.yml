name: dectl
description: Install dectl, run one command, and publish its report. Fails with dectl's exit code.

inputs:
  source:
    description: The Git URL or path to install dectl from.
    required: true
  command:
    description: validate, test, plan, diff, build, apply, rollback, drift or destroy.
    required: true
  directory:
    description: The folder that holds dectl.yaml.
    default: .
  environment:
    description: The environment in dectl.yaml.
    required: true
  variables:
    description: Template variables, one NAME=VALUE a line.
  addresses:
    description: Only these objects, separated by spaces.
  redeploy:
    description: For apply, pipelines to deploy even if nothing changed, separated by spaces.
  adopt-from:
    description: The PROJECT/ENV to take objects over from.
  allow:
    description: Guards to lift for this run, such as older-commit, separated by spaces.
  to:
    description: For rollback, the commit to return to.
  base:
    description: For diff, the commit to compare with.
  certificate:
    description: The PEM text to verify the cluster with, in place of the runner's store.
  registry:
    description: The host of the container registry that the next two inputs log in to.
  registry-username:
    description: Without a login here, the runner's own Docker logins are used.
  registry-password:
    description: Kept in a temporary Docker configuration while the command runs.
  flags:
    description: More flags, separated by spaces. Never text that a user typed.
  publish:
    description: Keep the report in one pull request `comment`, or in one drift `issue`.
  key:
    description: Tells this comment or issue from others, such as plan:PROJECT/ENV.

outputs:
  exit-code:
    description: dectl's exit code.
    value: ${{ steps.run.outputs.exit-code }}
  report:
    description: The path of the Markdown report.
    value: ${{ steps.run.outputs.report }}

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.13"

    - name: Install dectl
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/install.sh"
      env:
        INPUT_SOURCE: ${{ inputs.source }}
        INPUT_COMMAND: ${{ inputs.command }}

    - name: Run dectl
      id: run
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/run.sh"
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_DIRECTORY: ${{ inputs.directory }}
        INPUT_ENVIRONMENT: ${{ inputs.environment }}
        INPUT_VARIABLES: ${{ inputs.variables }}
        INPUT_ADDRESSES: ${{ inputs.addresses }}
        INPUT_REDEPLOY: ${{ inputs.redeploy }}
        INPUT_ADOPT_FROM: ${{ inputs.adopt-from }}
        INPUT_ALLOW: ${{ inputs.allow }}
        INPUT_TO: ${{ inputs.to }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_CERTIFICATE: ${{ inputs.certificate }}
        INPUT_REGISTRY: ${{ inputs.registry }}
        INPUT_REGISTRY_USERNAME: ${{ inputs.registry-username }}
        INPUT_REGISTRY_PASSWORD: ${{ inputs.registry-password }}
        INPUT_FLAGS: ${{ inputs.flags }}

    - name: Publish the report
      if: ${{ !cancelled() && inputs.publish && steps.run.outputs.exit-code != '' }}
      shell: bash
      run: |
        GH_HOST=${GITHUB_SERVER_URL#*://} "$RUNNER_TEMP/dectl/bin/python" "$GITHUB_ACTION_PATH/publish.py"
      env:
        GH_TOKEN: ${{ github.token }}
        GH_ENTERPRISE_TOKEN: ${{ github.token }}
        INPUT_PUBLISH: ${{ inputs.publish }}
        INPUT_KEY: ${{ inputs.key }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        EXIT_CODE: ${{ steps.run.outputs.exit-code }}
        REPORT: ${{ steps.run.outputs.report }}
