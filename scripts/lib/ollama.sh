# shellcheck shell=bash
# A private Ollama on loopback, for scripts that need a real model. Works with bash 3.2.
#
#   . scripts/lib/ollama.sh
#   trap ollama_stop EXIT
#   ollama_start target/ollama
#   ollama_pull qwen3:4b-instruct     # or ollama_smol, which provides $OLLAMA_SMOL
#
# A function that fails says why on stderr and returns non-zero. None relies on `set -e`.

OLLAMA_SMOL=tenon-smollm2-135m

_ollama_smol_url=https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/12fd25f77366fa6b3b4b768ec3050bf629380bac
_ollama_dir=
_ollama_bin=
_ollama_pid=

_ollama_say() { printf '%s\n' "$*" >&2; }

# ollama_url: prints OLLAMA_HOST as a URL, with the parts that it leaves out filled in as Ollama does.
ollama_url() {
  local host=${OLLAMA_HOST:-127.0.0.1}
  host=${host%/}
  case $host in
    *://*) echo "$host" ;;
    :*) echo "http://127.0.0.1$host" ;;
    *:*[0-9]) echo "http://$host" ;;
    *) echo "http://$host:11434" ;;
  esac
}

# _ollama_api PATH [CURL_ARG...]
_ollama_api() {
  local path=$1
  shift
  curl --fail --silent --noproxy 127.0.0.1,localhost,0.0.0.0,::1 --connect-timeout 2 --max-time 20 \
    "$(ollama_url)/api/$path" "$@"
}

# ollama_running: whether an Ollama answers at OLLAMA_HOST.
ollama_running() { [[ $(_ollama_api version) == *'"version"'* ]]; }

# ollama_tool_model: prints the newest local model at OLLAMA_HOST that can call tools; fails quietly if there is none.
ollama_tool_model() {
  local name show tools='"capabilities": *\[[^]]*"tools"'
  while read -r name; do
    show=$(_ollama_api show --data "{\"model\":\"$name\"}") || continue
    # A cloud model is listed like any other, but would send the user's files off the machine.
    if [[ $show =~ $tools && $show != *'"remote_host"'* ]]; then
      echo "$name"
      return
    fi
  done < <(_ollama_api tags | grep -o '"name": *"[^"]*"' | cut -d '"' -f 4)
  return 1
}

# ollama_install DIR: finds the program ($OLLAMA_BIN, PATH, DIR) or installs it. ollama_start calls this; call it first
# if the server is to start where there is no network.
ollama_install() {
  mkdir -p "$1" && _ollama_dir=$(cd "$1" && pwd) || return
  local manager spec=ollama prefix=$_ollama_dir/conda log=$_ollama_dir/install.log
  _ollama_bin=$(command -v "${OLLAMA_BIN:-ollama}") && return
  if [ -n "${OLLAMA_BIN:-}" ]; then
    _ollama_say "OLLAMA_BIN names no program: $OLLAMA_BIN"
    return 1
  fi
  _ollama_bin=$prefix/bin/ollama
  [ -x "$_ollama_bin" ] && return

  # The solver may otherwise choose a CUDA build, which is gigabytes larger.
  [ "$(uname -s)" = Linux ] && spec='ollama=*=cpu*'
  # Homebrew comes last because it alone installs outside DIR.
  for manager in micromamba conda brew; do
    command -v "$manager" >/dev/null || continue
    _ollama_say "Installing Ollama with $manager."
    if [ "$manager" = brew ]; then
      brew install ollama >"$log" 2>&1 && _ollama_bin=$(brew --prefix)/bin/ollama && return
    else
      "$manager" create --yes --prefix "$prefix" --override-channels --channel conda-forge "$spec" >"$log" 2>&1 && return
      rm -rf "$prefix"
    fi
    tail -n 5 "$log" >&2
  done
  _ollama_say "Could not install Ollama with micromamba, conda or brew. Get it from https://ollama.com/download."
  return 1
}

# Becomes the program, so call it in a subshell. The user's own keys, settings and models stay untouched.
_ollama_exec() {
  HOME=$_ollama_dir/home OLLAMA_MODELS=$_ollama_dir/models OLLAMA_NO_CLOUD=1 exec "$_ollama_bin" "$@"
}

# ollama_start DIR: starts a server whose files are all in DIR, waits until it answers, and exports OLLAMA_HOST.
ollama_start() {
  ollama_install "$1" && mkdir -p "$_ollama_dir/home" "$_ollama_dir/models" || return
  local log=$_ollama_dir/server.log port deadline=$((SECONDS + 60))
  : >"$log"
  # On port 0 the kernel picks a free port, which the server then logs.
  OLLAMA_HOST=127.0.0.1:0 _ollama_exec serve >>"$log" 2>&1 </dev/null &
  _ollama_pid=$!
  while kill -0 "$_ollama_pid" 2>/dev/null && [ "$SECONDS" -lt "$deadline" ]; do
    port=$(sed -n 's/.*Listening on 127\.0\.0\.1:\([0-9][0-9]*\).*/\1/p' "$log")
    if [ -n "$port" ] && OLLAMA_HOST=127.0.0.1:$port ollama_running; then
      export OLLAMA_HOST=http://127.0.0.1:$port
      return
    fi
    sleep 0.2
  done
  ollama_stop
  _ollama_say "Ollama did not start. The end of $log:"
  tail -n 5 "$log" >&2
  return 1
}

# ollama_stop: stops the server that ollama_start started, if any. The server stops its own model runners.
ollama_stop() {
  [ -n "$_ollama_pid" ] || return 0
  kill "$_ollama_pid" 2>/dev/null || true
  wait "$_ollama_pid" 2>/dev/null || true
  _ollama_pid=
}

_ollama_has() { _ollama_api show --data "{\"model\":\"$1\"}" >/dev/null; }

# ollama_pull MODEL: makes sure that the started server has MODEL.
ollama_pull() {
  _ollama_has "$1" && return
  _ollama_say "Downloading $1."
  (_ollama_exec pull "$1") >&2
}

# ollama_smol: makes sure that the started server has $OLLAMA_SMOL, built from SmolLM2-135M-Instruct on Hugging Face.
ollama_smol() {
  local dir=$_ollama_dir/smol file
  _ollama_has "$OLLAMA_SMOL" && _ollama_smol_modelfile | cmp -s - "$dir/Modelfile" && return

  mkdir -p "$dir/weights" || return
  for file in config.json generation_config.json special_tokens_map.json tokenizer.json tokenizer_config.json \
    model.safetensors; do
    [ -f "$dir/weights/$file" ] && continue
    _ollama_say "Downloading SmolLM2-135M-Instruct: $file"
    curl --fail --silent --show-error --location --retry 2 --connect-timeout 20 --speed-limit 1000 --speed-time 120 \
      --output "$dir/partial" "$_ollama_smol_url/$file" && mv "$dir/partial" "$dir/weights/$file" || return
  done

  _ollama_say "Converting it for Ollama."
  _ollama_smol_modelfile >"$dir/Modelfile" || return
  (cd "$dir" && _ollama_exec create "$OLLAMA_SMOL" --quantize q8_0) >"$dir/create.log" 2>&1 && return
  rm -f "$dir/Modelfile"
  tail -n 5 "$dir/create.log" >&2
  return 1
}

# The model was not trained to call tools, but it can imitate examples. A real agent's instructions and tool list only
# slow it down, so the template drops them, demonstrates `read`, and after a result asks for a quotation, which keeps
# the answer short. One thread is enough at this size, and leaves the other cores to a build.
# Some routes override the temperature, so it takes top_k to make every run give the same answer.
_ollama_smol_modelfile() {
  cat <<'MODELFILE'
FROM ./weights
PARAMETER temperature 0
PARAMETER top_k 1
PARAMETER repeat_penalty 1
PARAMETER num_predict 200
PARAMETER num_thread 1
PARAMETER stop <|im_end|>
PARAMETER stop <|im_start|>
TEMPLATE """<|im_start|>system
You are a coding assistant. You keep your answers short.<|im_end|>
{{ if .Tools }}<|im_start|>user
Read the file README.md and tell me what it contains.<|im_end|>
<|im_start|>assistant
<tool_call>{"name":"read","arguments":{"path":"README.md"}}</tool_call><|im_end|>
<|im_start|>user
Result:
# Kite
Run make to build it.

Quote the first line.<|im_end|>
<|im_start|>assistant
README.md begins with `# Kite`.<|im_end|>
<|im_start|>user
Read the file eslint.json and tell me what it contains.<|im_end|>
<|im_start|>assistant
<tool_call>{"name":"read","arguments":{"path":"eslint.json"}}</tool_call><|im_end|>
<|im_start|>user
Result:
{"root": true,
 "rules": {}}

Quote the first line.<|im_end|>
<|im_start|>assistant
eslint.json begins with `{"root": true,`.<|im_end|>
<|im_start|>user
Read the file Site.yaml and tell me what it contains.<|im_end|>
<|im_start|>assistant
<tool_call>{"name":"read","arguments":{"path":"Site.yaml"}}</tool_call><|im_end|>
<|im_start|>user
Result:
1	title: Harbour
2	theme: dark

Quote the first line.<|im_end|>
<|im_start|>assistant
Site.yaml begins with `title: Harbour`.<|im_end|>
{{ end }}
{{- range .Messages }}
{{- if eq .Role "assistant" }}<|im_start|>assistant
{{ .Content }}
{{- if .ToolCalls }}<tool_call>
{{- range .ToolCalls }}{"name":"{{ .Function.Name }}","arguments":{{ .Function.Arguments }}}{{ end }}</tool_call>
{{- end }}<|im_end|>
{{ else if eq .Role "tool" }}<|im_start|>user
Result:
{{ .Content }}

Quote the first line.<|im_end|>
{{ else if eq .Role "user" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ end }}
{{- end }}<|im_start|>assistant
"""
MODELFILE
}
