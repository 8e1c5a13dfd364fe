# shellcheck shell=bash
# The loop of a scripted MCP server. What includes it defines `answer`, which is given the method and any name.

reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
refuse() { printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"%s"}}\n' "$id" "$1"; }
say() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
notify() { printf '{"jsonrpc":"2.0","method":"notifications/%s","params":%s}\n' "$1" "$2"; }
field() { if [[ $line =~ \"$1\":\"?([^\",\}]*) ]]; then echo "${BASH_REMATCH[1]}"; fi; }
receive() { IFS= read -r line && printf '%s\n' "$line" >>"$0.log"; }

# ask METHOD PARAMS: waits for the client's answer.
ask() {
  printf '{"jsonrpc":"2.0","id":"asked","method":"%s","params":%s}\n' "$1" "$2"
  receive
}

while receive; do
  id=$(field id)
  [ -z "$id" ] || answer "$(field method) $(field name)"
done
