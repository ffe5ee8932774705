# Builds the wheel and both providers for a tag such as v0.3.0, and drafts a release with them.
# With the secret GPG_PRIVATE_KEY, a key that has no passphrase, it signs the sums as a registry wants.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  providers:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: make provider pulumi-provider
      - name: See that both start
        run: |
          build/pulumi/pulumi-resource-batchwright --version
          (build/terraform/terraform-provider-batchwright_v* 2>&1 || true) | grep "This is a plugin"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: |
            dist/*.zip
            dist/*.tar.gz
          if-no-files-found: error

  release:
    needs: providers
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Build the wheel, of the version that the tag names
        run: |
          pip wheel --no-deps --wheel-dir dist .
          pip install "dist/batchwright-${GITHUB_REF_NAME#v}-py3-none-any.whl"
      - name: Write the manifest and the sums
        env:
          GPG_PRIVATE_KEY: ${{ secrets.GPG_PRIVATE_KEY }}
        run: |
          [ -z "$GPG_PRIVATE_KEY" ] || gpg --batch --import <<< "$GPG_PRIVATE_KEY"
          key=$(gpg --list-secret-keys --with-colons | awk -F: '$1 == "fpr" && !seen++ { print $10 }')
          python -m release publish --key "$key"
          rm -r dist/mirror
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file CHANGELOG.md dist/*
