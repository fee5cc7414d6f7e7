# A preview for each pull request, with the action that `dectl init --ci github` writes.
# GitHub starts no workflow when a pull request with conflicts is closed, so a daily sweep follows up.
on:
  pull_request:
    types: [opened, reopened, synchronize, closed]
  schedule: [{cron: "43 3 * * *"}]
permissions: {contents: read, pull-requests: write}
jobs:
  choose:
    if: github.event_name == 'schedule' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ${{ vars.DECTL_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 5
    outputs: {numbers: "${{ steps.list.outputs.numbers }}"}
    steps:
      - id: list
        env:
          GH_TOKEN: ${{ github.token }}
          GH_ENTERPRISE_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: |
          numbers="[$NUMBER]"
          if [ -z "$NUMBER" ]; then
            numbers=$(gh pr list --repo "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --state closed --limit 256 \
              --search "is:unmerged closed:>=$(date -d '3 days ago' +%F)" --json number --jq 'map(.number)')
          fi
          echo "numbers=$numbers" >>"$GITHUB_OUTPUT"
  preview:
    needs: choose
    if: needs.choose.outputs.numbers != '[]'
    strategy:
      fail-fast: false
      matrix: {pr: "${{ fromJSON(needs.choose.outputs.numbers) }}"}
    concurrency: preview-${{ matrix.pr }}
    runs-on: ${{ vars.DECTL_RUNNER || 'ubuntu-latest' }}
    environment: preview
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with: {fetch-depth: 0, persist-credentials: false}
      # Builds each source tag with the branch's own command, so it cannot have DECTL_CONFINE.
      - uses: ./.github/actions/dectl
        if: github.event.pull_request.state == 'open'
        with:
          source: ${{ vars.DECTL_SOURCE }}
          command: build
          environment: preview
          variables: pr=${{ matrix.pr }}
          certificate: ${{ vars.DECTL_CA }}
          registry: ${{ vars.DECTL_REGISTRY }}
          registry-username: ${{ secrets.DECTL_REGISTRY_USERNAME }}
          registry-password: ${{ secrets.DECTL_REGISTRY_PASSWORD }}
      - uses: ./.github/actions/dectl
        with:
          source: ${{ vars.DECTL_SOURCE }}
          command: ${{ github.event.pull_request.state == 'open' && 'apply' || 'destroy' }}
          environment: preview
          variables: pr=${{ matrix.pr }}
          certificate: ${{ vars.DECTL_CA }}
          registry: ${{ vars.DECTL_REGISTRY }}
          registry-username: ${{ secrets.DECTL_REGISTRY_USERNAME }}
          registry-password: ${{ secrets.DECTL_REGISTRY_PASSWORD }}
          publish: ${{ github.event.number && 'comment' || '' }}
          key: preview
        env: # and the values of the preview's secrets
          DECTL_URL: ${{ vars.DECTL_URL }}
          DECTL_VERIFY: "true"
          DECTL_CONFINE: "true"
          DECTL_USERNAME: ${{ secrets.DECTL_USERNAME }}
          DECTL_PASSWORD: ${{ secrets.DECTL_PASSWORD }}
