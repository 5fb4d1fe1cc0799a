name: Serving

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  real-server:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        model: [dcvae, vad, seq2seq, cvae, mmi, hgfu, manm]
        language: [en, zh]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build the training and serving images, and query the server
        run: scripts/check_docker.sh ${{ matrix.model }} ${{ matrix.language }}
