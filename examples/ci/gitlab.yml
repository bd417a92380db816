# Save as .gitlab-ci.yml in the repository of your cluster file.
# Keelson's docs/ci.md lists the variables to set.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

default:
  image: golang:1.26
  # There is no release to download, so each job builds a commit that you have chosen.
  before_script:
    - |
      source=$(mktemp -d)
      git -C "$source" init -q
      git -C "$source" fetch -q --depth 1 "${SOURCE_URL:?}" "${SOURCE_COMMIT:?}"
      git -C "$source" checkout -q FETCH_HEAD
      CGO_ENABLED=0 go -C "$source" build -trimpath -o bin/keelson ./cmd/keelson
      export PATH="$source/bin:$PATH"

plan:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  variables:
    GIT_DEPTH: "0"
  script:
    - |
      # A merged-results pipeline runs on the request merged into its target.
      base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
      status=0
      keelson plan --base "$base" -o markdown > plan.md || status=$?
      cat plan.md
      if [ -s plan.md ] && [ -n "${COMMENT_TOKEN:-}" ]; then
        printf 'PRIVATE-TOKEN: %s\n' "$COMMENT_TOKEN" |
          curl --fail --silent --show-error --output /dev/null --header @- --data-urlencode body@plan.md \
            "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      fi
      # Approval is given after the merge, so the need for it must not block one.
      grep -q '^\*\*Needs approval' plan.md || exit "$status"
  artifacts:
    when: always
    expose_as: Keelson plan
    paths: [plan.md]

# The runner must reach the hosts, or their bastion, over SSH.
apply:
  stage: deploy
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  environment: cluster
  resource_group: keelson-apply
  timeout: 2h
  variables:
    GIT_STRATEGY: none
  script:
    - |
      # It reads the newest commit itself, so an old job that is run again undoes nothing.
      keelson reconcile --once --repo "$CI_PROJECT_URL.git" --ref "refs/heads/$CI_DEFAULT_BRANCH" \
        --state "git+$CI_PROJECT_URL.git#keelson-state" --age-identity "${AGE_IDENTITY:?}" \
        --ssh-key "${SSH_KEY:?}" --known-hosts "${KNOWN_HOSTS:?}"
