# Copy this to .github/workflows/. It suits a stack file with the stages dev and prod and the variable
# `release`, such as examples/team/batchwright.yaml. docs/ci.md lists the roles that it needs.
name: Batchwright

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      release:
        description: The version to deploy, such as an earlier one
        required: true
  schedule:
    - cron: "17 * * * *"

permissions:
  contents: read
  id-token: write # OIDC: no AWS key is stored

defaults:
  run:
    shell: bash

# Scripts get every value through the environment, so that nobody's text is run as shell.
env:
  BATCHWRIGHT_SOURCE: ${{ vars.BATCHWRIGHT_SOURCE }}
  # The tag of your images. A pull request has none yet, so it is planned with those of main.
  RELEASE: ${{ inputs.release || github.event.pull_request.base.sha || github.sha }}

jobs:
  # Add the job that builds and pushes your images, and name it in a `needs` here.
  dev:
    if: github.event_name == 'push' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 60 # an apply may wait for the lock, try new capacity, and stay for a drain
    environment: dev
    concurrency: batchwright-dev
    env:
      BATCHWRIGHT_STAGE: dev
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: pipx install "$BATCHWRIGHT_SOURCE"
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.AWS_DEV_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Verify
        run: batchwright verify --var "release=$RELEASE"
      - name: Apply
        run: batchwright apply --yes --var "release=$RELEASE"

  plan:
    needs: dev
    # A pull request skips dev. One from a fork gets no OIDC token.
    if: >-
      !cancelled() &&
      (needs.dev.result == 'success' || github.event.pull_request.head.repo.full_name == github.repository)
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    env:
      BATCHWRIGHT_STAGE: prod
    outputs:
      checksum: ${{ steps.plan.outputs.checksum }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: pipx install "$BATCHWRIGHT_SOURCE"
      - name: Validate every stage
        run: |
          unset BATCHWRIGHT_STAGE
          batchwright validate --var "release=$RELEASE"
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.AWS_PLAN_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Plan
        id: plan
        run: |
          batchwright plan --var "release=$RELEASE" --output markdown | tee plan.md >> "$GITHUB_STEP_SUMMARY"
          checksum=$(grep -i checksum plan.md | grep -oE '\b[0-9a-f]{16}\b' | tail -n 1)
          echo "checksum=$checksum" >> "$GITHUB_OUTPUT"
      - name: Comment
        if: github.event_name == 'pull_request'
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file plan.md --edit-last --create-if-none
      - name: Verify
        run: batchwright verify --var "release=$RELEASE"

  prod:
    needs: [dev, plan]
    runs-on: ubuntu-latest
    timeout-minutes: 60
    environment: production # its required reviewers read the plan in this run's summary
    concurrency: batchwright-prod
    env:
      BATCHWRIGHT_STAGE: prod
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: pipx install "$BATCHWRIGHT_SOURCE"
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.AWS_PROD_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Apply
        env:
          CHECKSUM: ${{ needs.plan.outputs.checksum }}
        run: batchwright apply --yes --var "release=$RELEASE" --expect "$CHECKSUM"

  prune:
    if: github.event_name == 'schedule'
    strategy:
      fail-fast: false
      matrix:
        include:
          - {stage: dev, role: AWS_DEV_ROLE}
          - {stage: prod, role: AWS_PROD_ROLE}
    runs-on: ubuntu-latest
    environment: housekeeping # no reviewers, and only for main
    concurrency: batchwright-prune-${{ matrix.stage }}
    env:
      BATCHWRIGHT_STAGE: ${{ matrix.stage }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: pipx install "$BATCHWRIGHT_SOURCE"
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars[matrix.role] }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Prune
        run: batchwright prune --yes
