# Posts what a pull request changes on the board, and what merging it would set off.
name: Mustered review

on:
  pull_request:
    branches: [BOARD_BRANCH]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: mustered-review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install Mustered
        env:
          SOURCE: MUSTERED_SOURCE
        working-directory: ${{ runner.temp }}
        run: pip install --quiet "$SOURCE"
      - name: Review
        env:
          BASE: ${{ github.base_ref }}
          HEAD: ${{ github.event.pull_request.head.sha }}
          NUMBER: ${{ github.event.pull_request.number }}
          GH_TOKEN: ${{ github.token }}
        run: |
          status=0
          mustered review "origin/$BASE..$HEAD" --markdown > "$RUNNER_TEMP/review.md" || status=$?
          cat "$RUNNER_TEMP/review.md" >> "$GITHUB_STEP_SUMMARY"
          # A pull request from a fork gets a token that cannot comment.
          gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/review.md" --edit-last --create-if-none ||
            echo "::notice::The review is in this job's summary."
          exit "$status"
