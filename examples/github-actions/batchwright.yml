# Copy this to .github/workflows/. It plans each pull request, applies what was reviewed on main, and prunes
# every hour. docs/operating.md lists the variables and the roles that it needs.
name: Batchwright

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 * * * *"

permissions:
  contents: read
  id-token: write # OIDC: no AWS key is stored

defaults:
  run:
    shell: bash

env:
  BATCHWRIGHT_SOURCE: ${{ vars.BATCHWRIGHT_SOURCE }}

jobs:
  plan:
    # A fork's pull request gets no OIDC token.
    if: github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    outputs:
      checksum: ${{ steps.plan.outputs.checksum }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: pipx install "$BATCHWRIGHT_SOURCE"
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.AWS_PLAN_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Plan
        id: plan
        run: |
          batchwright plan --output markdown | tee plan.md >> "$GITHUB_STEP_SUMMARY"
          checksum=$(grep -i checksum plan.md | grep -oE '\b[0-9a-f]{16}\b' | tail -n 1)
          echo "checksum=$checksum" >> "$GITHUB_OUTPUT"
      - name: Comment
        if: github.event_name == 'pull_request'
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file plan.md --edit-last --create-if-none

  apply:
    if: github.event_name == 'push'
    needs: plan
    runs-on: ubuntu-latest
    environment: production # its required reviewers read the plan in this run's summary
    concurrency: batchwright-apply
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: pipx install "$BATCHWRIGHT_SOURCE"
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.AWS_APPLY_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Apply
        env:
          CHECKSUM: ${{ needs.plan.outputs.checksum }}
        run: batchwright apply --yes --expect "$CHECKSUM"

  prune:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    environment: housekeeping # no reviewers, and only for main
    concurrency: batchwright-prune
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: pipx install "$BATCHWRIGHT_SOURCE"
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.AWS_APPLY_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Prune
        run: batchwright prune --yes
