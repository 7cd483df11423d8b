#!/usr/bin/env bash
# Builds the fuzz targets for ClusterFuzzLite and OSS-Fuzz, which run it in the repository's root
# and look in $OUT for each target with its seeds, dictionary and options. See docs/fuzzing.md.
set -euo pipefail
out=$(realpath "${OUT:?name the folder for the targets in OUT}")
cd fuzz

./run 0
binaries=target/$(rustc -vV | sed -n 's/^host: //p')/release

for target in $(basename -s .rs fuzz_targets/*.rs); do
    cp "$binaries/$target" "$out/"
    cp dictionary "$out/$target.dict"
    printf '[libfuzzer]\nmax_len = 2048\n' >"$out/$target.options"
    inputs=("seeds/$target")
    [[ ! -d findings/$target ]] || inputs+=("findings/$target")
    zip -qr "$out/${target}_seed_corpus.zip" "${inputs[@]}"
done
