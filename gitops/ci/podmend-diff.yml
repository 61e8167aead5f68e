# A GitHub Actions workflow that comments on each pull request with what it would restart.
# Copy it to .github/workflows/, set MANIFESTS, and set the repository variable PODMEND_SOURCE to podmend's Git URL.
name: podmend diff
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  diff:
    runs-on: ubuntu-latest
    env:
      MANIFESTS: deploy
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - name: Install
        env:
          SOURCE: ${{ vars.PODMEND_SOURCE }}
        run: pip install "git+$SOURCE"
      - name: Compare
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          HEAD: ${{ github.event.pull_request.head.sha }}
        # Exit 1 only says that something would restart.
        run: podmend diff --git "$BASE...$HEAD" "$MANIFESTS" -o markdown > "$RUNNER_TEMP/podmend.md" || [ $? -eq 1 ]
      - name: Summarise
        run: cat "$RUNNER_TEMP/podmend.md" >> "$GITHUB_STEP_SUMMARY"
      - name: Comment
        # A fork's token can't write.
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/podmend.md" --edit-last --create-if-none
