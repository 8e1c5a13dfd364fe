#!/usr/bin/env bash
# A real Ollama and a real model: a turn with a tool call on each wire format that Ollama serves.
# The model only imitates the examples in its template, so this proves the wires and says nothing of quality.
set -euo pipefail
. scripts/lib/tools.sh
. scripts/lib/ollama.sh

need_conda 'ollama=0.24.0=cpu*'
need_conda jq=1.8.1

root=$(mktemp -d)
trap 'ollama_stop; rm -rf "$root"' EXIT
ollama_start "$TENON_TOOLS/ollama"
ollama_smol

mkdir "$root/home" "$root/project"
cat >"$root/home/config.toml" <<TOML
[providers.chat]
wire = "chat"
base_url = "$OLLAMA_HOST/v1"

[providers.responses]
wire = "responses"
base_url = "$OLLAMA_HOST/v1"

[providers.messages]
wire = "anthropic"
base_url = "$OLLAMA_HOST"
TOML
cd "$root/project"
# So close to an example that each token up to "Island" leads by far more than CPUs differ in rounding.
printf 'title: Island\ntheme: dark\n' >Site.yaml

# run MODEL: leaves the turn's events in $root/events. The user's own keys and settings stay out of it.
run() {
  env -i HOME="$root" TENON_HOME="$root/home" OLLAMA_HOST="$OLLAMA_HOST" "$TENON_BIN" run --json --model "$1" \
    'Read the file Site.yaml and tell me what it contains.' </dev/null >"$root/events"
}

# expect WHAT FILTER: FILTER is true of the array of events.
expect() {
  jq --slurp --exit-status "$2" "$root/events" >/dev/null && return
  echo "expected $1" >&2
  return 1
}

reads_and_answers() {
  run "$1/$OLLAMA_SMOL" &&
    expect 'one completed read' '[.[].card | select(.status == "completed") | .name] == ["read"]' &&
    expect 'an answer from the file' 'map(select(.type == "text").text) | join("") | contains("Island")' &&
    expect 'token counts for both requests' \
      'map(select(.type == "usage").last | .input > 0 and .output > 0) == [true, true]' &&
    expect 'no retry or warning' 'all(.type != "notice")'
}

reports_a_missing_model() {
  ! run "$1/absent" 2>/dev/null &&
    expect "Ollama's own words" 'last.stop | .reason == "failed" and (.message | test("absent.* not found"))'
}

failed=
for provider in ollama chat responses messages; do
  for check in reads_and_answers reports_a_missing_model; do
    if "$check" "$provider"; then
      echo "ok      $provider: ${check//_/ }"
    else
      echo "FAILED  $provider: ${check//_/ }"
      cat "$root/events"
      failed=yes
    fi
  done
done
[ -z "$failed" ]
