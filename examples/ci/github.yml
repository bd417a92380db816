# Save as .github/workflows/keelson.yml in the repository of your cluster file.
# Keelson's docs/ci.md lists the variables and secrets to set.
name: Keelson

on:
  pull_request:
  push:
    branches: [main]
  # Repairs drift, renews certificates, and does what waited for a maintenance window.
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:
    inputs:
      approve:
        description: The ID of a refused plan to approve
        type: string

permissions: {}

defaults:
  run:
    shell: bash

env:
  # There is no release to download, so each job builds a commit that you have chosen.
  SOURCE_URL: ${{ vars.SOURCE_URL }}
  SOURCE_COMMIT: ${{ vars.SOURCE_COMMIT }}

jobs:
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
      pull-requests: write
    concurrency:
      group: keelson-plan-${{ github.event.number }}
      cancel-in-progress: true
    steps:
      # This is the pull request merged into its base, which is the first parent.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false
      - &go
        uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false
      - &build
        name: Build Keelson
        run: |
          git init -q "$RUNNER_TEMP/source"
          cd "$RUNNER_TEMP/source"
          git fetch -q --depth 1 "${SOURCE_URL:?}" "${SOURCE_COMMIT:?}"
          git checkout -q FETCH_HEAD
          CGO_ENABLED=0 go build -trimpath -o "$RUNNER_TEMP/bin/keelson" ./cmd/keelson
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - name: Plan
        run: |
          status=0
          keelson plan --base HEAD^ -o markdown > "$RUNNER_TEMP/plan.md" || status=$?
          cat "$RUNNER_TEMP/plan.md" >> "$GITHUB_STEP_SUMMARY"
          # Approval is given after the merge, so the need for it must not block one.
          grep -q '^\*\*Needs approval' "$RUNNER_TEMP/plan.md" || exit "$status"
      - name: Comment
        # A fork's token cannot comment; its plan is in the job's summary.
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: |
          test -s "$RUNNER_TEMP/plan.md" || exit 0
          issues="repos/$GITHUB_REPOSITORY/issues"
          earlier=$(gh api --paginate "$issues/$NUMBER/comments" --jq \
            '.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- keelson plan -->"))) | .id' | tail -n 1)
          if [ -n "$earlier" ]; then
            gh api --silent --method PATCH "$issues/comments/$earlier" --field "body=@$RUNNER_TEMP/plan.md"
          else
            gh api --silent "$issues/$NUMBER/comments" --field "body=@$RUNNER_TEMP/plan.md"
          fi

  apply:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    # The runner must reach the hosts, or their bastion, over SSH.
    runs-on: ubuntu-latest
    timeout-minutes: 120
    environment: cluster
    permissions:
      contents: write # for the state's branch and its lock
    concurrency:
      group: keelson-apply
      cancel-in-progress: false
    steps:
      - *go
      - *build
      - name: Apply
        env:
          KEELSON_GIT_TOKEN: ${{ github.token }}
          KEELSON_APPROVE: ${{ inputs.approve }}
          SSH_KEY: ${{ secrets.SSH_KEY }}
          AGE_IDENTITY: ${{ secrets.AGE_IDENTITY }}
          KNOWN_HOSTS: ${{ vars.KNOWN_HOSTS }}
        run: |
          umask 077
          printf '%s\n' "${SSH_KEY:?}" > "$RUNNER_TEMP/ssh-key"
          printf '%s\n' "${AGE_IDENTITY:?}" > "$RUNNER_TEMP/age-identity"
          printf '%s\n' "${KNOWN_HOSTS:?}" > "$RUNNER_TEMP/known-hosts"
          unset SSH_KEY AGE_IDENTITY
          repo="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
          # It reads the newest commit itself, so an old job that is run again undoes nothing.
          exec keelson reconcile --once --repo "$repo" --ref refs/heads/main \
            --state "git+$repo#keelson-state" --age-identity "$RUNNER_TEMP/age-identity" \
            --ssh-key "$RUNNER_TEMP/ssh-key" --known-hosts "$RUNNER_TEMP/known-hosts"
