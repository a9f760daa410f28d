#!/usr/bin/env bash
# llama.cpp and a small model that can call tools (IBM Granite, Apache-2.0), for the gateway's test against a real model server.
set -euo pipefail
mkdir -p "$TOOLS/bin"

if [ ! -x "$TOOLS/bin/llama-server" ]; then
  micromamba create -y -q -p "$TOOLS/llama" -c conda-forge 'llama.cpp=9222=cpu*'
  ln -sf "$TOOLS/llama/bin/llama-server" "$TOOLS/bin/"
fi

model="$TOOLS/llama/granite-4.0-350m.gguf"
if [ ! -f "$model" ]; then
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  for file in config.json tokenizer.json chat_template.jinja model.safetensors; do
    curl -sSfL --retry 3 -o "$work/$file" "https://huggingface.co/ibm-granite/granite-4.0-350m/resolve/main/$file"
  done
  python3 -m venv "$work/venv"
  "$work/venv/bin/pip" install -q gguf==0.19.0 numpy==2.4.6
  "$work/venv/bin/python" .ci/install.d/50-gateway-gguf.py "$work" "$model.part"
  mv "$model.part" "$model"
fi
