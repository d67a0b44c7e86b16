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
          GH_ENTERPRISE_TOKEN: ${{ github.token }}
        run: |
          status=0
          mustered review "origin/$BASE..$HEAD" --markdown > "$RUNNER_TEMP/review.md" || status=$?
          cd "$RUNNER_TEMP"
          # GitHub takes a summary of 1 MiB, and a comment of 65,536 characters.
          head -c 1000000 review.md >> "$GITHUB_STEP_SUMMARY"
          [ "$(wc -c < review.md)" -le 65000 ] || echo "The review is long, so it is in the job's summary." > review.md
          # Every workflow comments as the same user, so a mark tells this one's comment from theirs.
          mark='<!-- mustered review -->'
          { echo "$mark"; cat review.md; } > comment.md
          ours=".[] | select(.user.login == \"github-actions[bot]\" and (.body | startswith(\"$mark\"))) | .id"
          export GH_HOST="${GITHUB_SERVER_URL#*://}"
          issues="repos/$GITHUB_REPOSITORY/issues"
          id=$(gh api "$issues/$NUMBER/comments" --paginate --jq "$ours" | tail -n 1)
          if [ -n "$id" ]; then to=("$issues/comments/$id" --method PATCH); else to=("$issues/$NUMBER/comments"); fi
          # A pull request from a fork gets a token that cannot comment.
          gh api "${to[@]}" --field body=@comment.md --silent || echo "::notice::The review is in this job's summary."
          exit "$status"
