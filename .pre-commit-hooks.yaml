# The pre-commit framework keeps git's input for itself, and gives the range in variables.
- id: qreview
  name: qreview
  description: Have a panel of coding agents review the change.
  language: golang
  entry: |-
    sh -c '
    if [ -n "$PRE_COMMIT_REMOTE_NAME" ]; then
      tip=$(git rev-parse --verify "${PRE_COMMIT_TO_REF:-$PRE_COMMIT_LOCAL_BRANCH}") || exit
      old=$(git rev-parse --quiet --verify "$PRE_COMMIT_FROM_REF") || old=$(printf %040d 0)
      echo "$PRE_COMMIT_LOCAL_BRANCH $tip $PRE_COMMIT_REMOTE_BRANCH $old" |
        qreview "$@" --pre-push -- "$PRE_COMMIT_REMOTE_NAME" "$PRE_COMMIT_REMOTE_URL"
    elif [ -n "$PRE_COMMIT_FROM_REF" ]; then
      qreview --allow-empty --base "$PRE_COMMIT_FROM_REF" --commit "$PRE_COMMIT_TO_REF" "$@"
    else
      echo "qreview: this reviews only staged work, even under --all-files" >&2
      qreview --allow-empty --staged "$@"
    fi' qreview
  stages: [pre-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
  pass_filenames: false
  always_run: true
  verbose: true
