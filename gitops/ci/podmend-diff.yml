# A GitHub Actions workflow that comments on each pull request with what it would restart.
# Copy it to .github/workflows/, set MANIFESTS, and set the repository variable PODMEND_SOURCE to podmend's Git URL.
#
# pull_request_target lets it comment on a fork's pull request. That is safe only while nothing from the pull request
# is run: don't check it out, and don't add flags that let helm or kustomize run plugins or fetch.
name: podmend diff
on: pull_request_target
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: podmend-diff-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  diff:
    runs-on: ubuntu-latest
    env:
      MANIFESTS: deploy
      # The job fails if a changed file is unread. Add `--exclude GLOB` for files that don't matter, or `--no-strict`.
      FLAGS: ""
      NUMBER: ${{ github.event.pull_request.number }}
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - name: Install
        env:
          SOURCE: ${{ vars.PODMEND_SOURCE }}
        run: pip install "git+$SOURCE"
      - name: Fetch
        env:
          GH_TOKEN: ${{ github.token }}
        run: git -c credential.helper='!gh auth git-credential' fetch origin "refs/pull/$NUMBER/head"
      - name: Compare
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          HEAD: ${{ github.event.pull_request.head.sha }}
        # Exit 1 says that a pod would restart or end, which the comment shows. Exit 2 says that podmend can't tell.
        run: |
          read -ra flags <<< "$FLAGS"
          code=0
          podmend diff --git "$BASE...$HEAD" "$MANIFESTS" "${flags[@]}" -o markdown > "$RUNNER_TEMP/podmend.md" || code=$?
          if [ "$code" -eq 1 ] && [ -s "$RUNNER_TEMP/podmend.md" ]; then code=0; fi
          exit "$code"
      - name: Comment
        # After a failure too, so that no earlier verdict stays on show.
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          MARK: <!-- podmend diff -->
        run: |
          cd "$RUNNER_TEMP"
          [ -s podmend.md ] || echo "### podmend: no verdict, because the workflow failed" > podmend.md
          { echo "$MARK"; cat podmend.md; } | tee -a "$GITHUB_STEP_SUMMARY" > comment.md
          issues="repos/$GITHUB_REPOSITORY/issues"
          own=$(gh api --paginate "$issues/$NUMBER/comments" \
            --jq '.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))) | .id')
          if [ -n "$own" ]; then
            gh api --silent --method PATCH "$issues/comments/${own%%$'\n'*}" --field body=@comment.md
          else
            gh api --silent "$issues/$NUMBER/comments" --field body=@comment.md
          fi
