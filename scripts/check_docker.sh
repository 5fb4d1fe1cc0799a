#!/usr/bin/env bash
# Builds the training and serving images, trains a model, and sends the requests of docs/serving.md to the server.
#
# Usage: scripts/check_docker.sh [MODEL [en|zh]]. It needs Docker, curl, jq and a free port 8501.
set -euo pipefail
cd "$(dirname "$0")/.."

model=${1:-dcvae}
case ${2:-en} in
  en) pairs=("Do you like tea?" "No, I drink coffee." "How are you?" "Fine, thanks!") ;;
  zh) pairs=("你喜欢喝茶吗？" "不，我喝咖啡。" "你好吗？" "我很好，谢谢！") ;;
  *) echo "the language is $2; expected en or zh" >&2 && exit 2 ;;
esac
message=${pairs[0]}
url=localhost:8501/v1/models/model
data_directory=$(mktemp -d)
container_id=""

remove_resources() {
  if [[ -n $container_id ]]; then
    docker logs --tail 40 "$container_id" || true
    docker rm --force "$container_id"
  fi
  rm -rf "$data_directory"
}
trap remove_resources EXIT

curl() { command curl --silent --show-error --fail-with-body --max-time 30 "$@"; }
latent-chat() { docker run --rm --user "$(id -u):$(id -g)" --volume "$data_directory:/data" latent-chat "$@"; }
request_replies() { curl "$url:predict" -d "{\"instances\": [\"$message\"]}" | jq -c '.predictions[0].replies - [""]'; }
is_available() { curl "$url/versions/$1" | jq -e '.model_version_status[0].state == "AVAILABLE"'; }

# Polls until version $1 is available, and runs the command in the other arguments before each poll.
wait_for_version() {
  for _ in {1..600}; do
    "${@:2}" >/dev/null
    if is_available "$1" &>/dev/null; then return; fi
    sleep 0.2
  done
  echo "version $1 did not load" >&2
  return 1
}

docker build --target training --tag latent-chat .
docker build --target serving --tag latent-chat-serving .

for _ in {1..20}; do printf '%s\t%s\n' "${pairs[@]}"; done >"$data_directory/pairs.tsv"
latent-chat train --model "$model" --data pairs.tsv --steps 100 --set min_conversation_count=1
expected=$(latent-chat reply "saved_models/$model" "$message" --json | jq -ce '[.replies[].text] | select(length > 0)')

container_id=$(docker run --detach --publish 127.0.0.1:8501:8501 \
  --volume "$data_directory/saved_models/$model:/models/model:ro" latent-chat-serving)
wait_for_version 1 true

echo "The server read the warm-up requests."
docker logs "$container_id" 2>&1 | grep "Finished reading warmup data"

echo "Sixteen concurrent clients get the same replies as the reply command."
client_pids=()
for _ in {1..16}; do
  diff <(echo "$expected") <(request_replies) &
  client_pids+=($!)
done
for pid in "${client_pids[@]}"; do wait "$pid"; done

echo "The documented REST and gRPC calls succeed."
requests=$(awk "/^curl .*:predict/, /'$/" docs/serving.md)
eval "${requests:?}"
awk '/^import grpc/, /print\(/' docs/serving.md |
  docker run --rm --interactive --network "container:$container_id" --entrypoint python latent-chat - | grep .

echo "No request fails while a new version is loaded."
latent-chat export "runs/$model" -n 1 &
export_pid=$!
wait_for_version 2 request_replies
wait "$export_pid"
request_replies | jq -e 'length == 1'
