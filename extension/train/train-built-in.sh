#!/bin/sh
# Trains the built-in sentiment model again, and measures it.
#
#   extension/train/train-built-in.sh DATA [MODELS]
#
# DATA holds the train/, val/ and lexicon/ files that docs/sentiment.md lists. Two pretrained models
# (1 GB) are downloaded into MODELS unless they are there.
set -eu
data=${1:?usage: train-built-in.sh DATA [MODELS]}
here=$(dirname "$0")
models=${2:-$here/../../target/pretrained}
output=$here/../text/data/sentiment.bin

for model in FacebookAI/roberta-base sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2; do
    for file in tokenizer.json model.safetensors; do
        path=$models/${model#*/}/$file
        [ -f "$path" ] && continue
        curl --fail --location --create-dirs --output "$path.part" \
            "${HF_ENDPOINT:-https://huggingface.co}/$model/resolve/main/$file"
        mv "$path.part" "$path"
    done
done

cargo run --manifest-path "$here/Cargo.toml" -- train --name starling-1 --output "$output" \
    "$data/train/semeval.tsv.gz" "$data/train/umsab-ar-de.tsv.gz" "$data/train/wisesight.tsv.gz" \
    --secondary "$data/train/figure-eight.tsv.gz" --secondary "$data/train/goemotions.tsv.gz" \
    --lexicon "$data/lexicon/vader.tsv.gz" --lexicon "$here/data/emoji.tsv" \
    --vectors "$models/roberta-base" --vectors "$models/paraphrase-multilingual-MiniLM-L12-v2"
cargo run --manifest-path "$here/Cargo.toml" -- evaluate "$data"/val/*.tsv.gz
